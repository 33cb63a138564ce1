"""Checks that an address takes exports, before any client is pointed at it."""

import http.client
import ssl
from contextlib import closing
from urllib.parse import urlsplit

from buddyledger.internal.i18n import N_, _
from buddyledger.model.errors import UserError
from buddyledger.model.signals import Signal

_SECONDS = 10
_FOR_A_HUB = N_("If it is your hub, give it a local_port, restart it, and run this again.")


def check_takes_exports(url: str, signal: Signal) -> None:
    """Send an empty export as a client would, without a token. Raises unless it is taken."""
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    try:
        with closing(kind(parts.netloc, timeout=_SECONDS)) as link:
            headers = {"Content-Type": "application/json"}
            link.request("POST", f"{parts.path}/v1/{signal}", b"{}", headers)
            status = link.getresponse().status
    except ssl.SSLCertVerificationError:
        raise UserError(
            _("The clients would not trust the certificate at {url}. {for_a_hub}").format(
                url=url, for_a_hub=_(_FOR_A_HUB)
            )
        ) from None
    except (OSError, OverflowError, http.client.HTTPException):
        raise UserError(_("No sidecar answers at {url}.").format(url=url)) from None
    if status in (401, 403):
        raise UserError(
            _("{url} would refuse the clients, which have no token. {for_a_hub}").format(
                url=url, for_a_hub=_(_FOR_A_HUB)
            )
        )
    if status != 200:
        raise UserError(
            _("{url} does not take telemetry: it answers with the status {status}.").format(
                url=url, status=status
            )
        )
