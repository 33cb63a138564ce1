"""The image's health check: `python probe.py /readyz` succeeds if the sidecar answers 200.

It runs inside the container, where loopback is reachable. It imports nothing of the product,
which would cost more than the request.
"""

import http.client
import os
import ssl
import sys


def status(path: str) -> int:
    port = int(os.environ.get("BUDDYLEDGER_HTTP_PORT", "4318"))
    link = http.client.HTTPConnection("127.0.0.1", port)
    if os.environ.get("BUDDYLEDGER_TLS_CERT"):
        # The certificate is for the hub's name, not for 127.0.0.1, and nothing secret is sent.
        unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
        link = http.client.HTTPSConnection("127.0.0.1", port, context=unchecked)
    link.request("GET", path)
    return link.getresponse().status


if __name__ == "__main__":
    sys.exit(status(sys.argv[1]) != 200)
