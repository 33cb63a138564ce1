"""Who may send and who may read."""

import ssl

from aiohttp import web
from aiohttp.typedefs import Handler

from buddyledger.app.settings import Settings
from buddyledger.app.sidecar.tokens import Scope, Token, Tokens
from buddyledger.receiver.exports import Origin
from buddyledger.receiver.service import CODES, Refusal
from buddyledger.usage.addresses import is_loopback
from buddyledger.usage.errors import UserError

_UNREADABLE = "the tokens cannot be read"
_OPEN_PATHS = ("/healthz", "/readyz", "/v1/traces", "/v1/metrics", "/v1/logs")


class Gate:
    """Until there are tokens, loopback is the only guard."""

    def __init__(self, settings: Settings) -> None:
        self._tokens = Tokens(settings.folder)
        self._local_only = is_loopback(settings.host) and not settings.behind_tls_proxy
        self._own_user = settings.user
        self.machine: str | None = None
        if self._local_only:
            return
        faults = []
        if all(token.revoked for token in self._tokens.all()):
            where = "behind a proxy" if settings.behind_tls_proxy else f"on {settings.host}"
            faults.append(
                f"Listening {where} would let anyone in. Make a token first: "
                "`buddyledger token create --user NAME`."
            )
        if not (settings.tls_cert or settings.behind_tls_proxy):
            faults.append(
                f"Tokens would reach {settings.host} in clear text. Set tls_cert and tls_key, or "
                "behind_tls_proxy = true if only a proxy that ends TLS can reach these ports."
            )
        if faults:
            raise UserError("\n".join(faults))

    def admit(self, authorization: str | None, over_loopback: bool) -> Origin:
        token = self._token(authorization, "send")
        if token is None:
            return Origin(machine=self.machine if over_loopback else None)
        # Behind a proxy everyone comes over loopback, so a token's holder is on no known machine.
        # The sidecar's own user is no other sender: their spans must join the files read here.
        return Origin(None, token.user, None if token.user == self._own_user else token.user)

    def obstacle(self) -> str | None:
        """Why nobody could be let in."""
        try:
            self._tokens.all()
        except UserError:
            return _UNREADABLE
        return None

    def _token(self, authorization: str | None, scope: Scope) -> Token | None:
        try:
            if self._local_only and not self._tokens.guard(scope):
                return None
            token = self._tokens.find(authorization)
        except UserError:
            raise Refusal("unavailable", _UNREADABLE) from None
        if token is None:
            raise Refusal("unauthenticated", f"a valid token to {scope} is needed")
        if token.scope != scope:
            raise Refusal("forbidden", f"this token may not {scope}")
        return token

    @web.middleware
    async def guard_reading(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Covers every path but OTLP's, which has its own check, and the health checks."""
        if request.path not in _OPEN_PATHS:
            try:
                token = self._token(request.headers.get("Authorization"), "read")
            except Refusal as refusal:
                ask = {"WWW-Authenticate": 'Basic realm="buddyledger"'}
                status = CODES[refusal.reason].http
                return web.Response(status=status, text=str(refusal), headers=ask)
            # Another site can point its own name at 127.0.0.1, but cannot know a token.
            if token is None and not is_loopback(_host_name(request)):
                return web.Response(status=403, text="open this page as localhost or 127.0.0.1")
        return await handler(request)


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError:
        raise UserError(
            f"{settings.tls_cert} and {settings.tls_key} are not a readable PEM certificate and "
            "its unencrypted key."
        ) from None
    return context


def _host_name(request: web.Request) -> str:
    host = request.headers.get("Host", "")
    return host if host.endswith("]") or ":" not in host else host.rpartition(":")[0]
