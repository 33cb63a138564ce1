"""A hub's tokens and certificate, and a gRPC client for it."""

import ssl

import grpc
import trustme

from buddyledger.app.sidecar.tokens import Tokens

PROXIED = {"X-Forwarded-For": "192.0.2.1"}  # Without it, a test is the sidecar's own account.
_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def token_for(product, user, scope="send"):
    """What `token create` does, without a process."""
    return Tokens(product.data).create(scope, user)[1]


class Certificate:
    """For 127.0.0.1, from an authority made for this test."""

    def __init__(self, folder):
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1")
        self.ca, self.cert, self.key = (folder / f"{name}.pem" for name in ("ca", "cert", "key"))
        authority.cert_pem.write_to_path(self.ca)
        issued.cert_chain_pems[0].write_to_path(self.cert)
        issued.private_key_pem.write_to_path(self.key)
        self.flags = ("--tls-cert", self.cert, "--tls-key", self.key)
        self.trust = ssl.create_default_context(cafile=self.ca)


def grpc_status(sidecar, token=None, ca=None):
    """The name of the status with which an empty export is answered."""
    address, options = f"127.0.0.1:{sidecar.grpc_port}", [("grpc.enable_http_proxy", 0)]
    if ca:
        channel = grpc.secure_channel(
            address, grpc.ssl_channel_credentials(ca.read_bytes()), options
        )
    else:
        channel = grpc.insecure_channel(address, options)
    with channel:
        try:
            metadata = [("authorization", f"Bearer {token}")] if token else []
            channel.unary_unary(_EXPORT)(b"", metadata=metadata, timeout=60)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"
