"""Who may send and who may read."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from buddyledger.app.settings import Settings
from buddyledger.app.tokens import Scope, Token, Tokens
from buddyledger.receiver.exports import Origin
from buddyledger.receiver.service import CODES, Refusal
from buddyledger.usage.addresses import is_loopback
from buddyledger.usage.errors import UserError

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_OPEN_PATHS = ("/healthz", "/readyz", "/v1/traces", "/v1/metrics", "/v1/logs")


class Gate:
    """Without tokens, loopback is the only guard. With any, every request needs one."""

    def __init__(self, settings: Settings) -> None:
        self._tokens = Tokens(settings.folder)
        self._on_loopback = is_loopback(settings.host)
        self._own_user = settings.user
        self.machine: str | None = None
        if not self._on_loopback and all(token.revoked for token in self._tokens.all()):
            raise UserError(
                f"Listening on {settings.host} would let anyone in. Make a token first: "
                "`buddyledger token create --user NAME`."
            )

    def admit(self, authorization: str | None, over_loopback: bool) -> Origin:
        token = self._token(authorization, "send")
        # Behind a proxy everyone comes over loopback, so a token's holder is on no known machine.
        # The sidecar's own user is no other sender: their spans must join the files read here.
        if token and token.user != self._own_user:
            return Origin(sender=token.user)
        return Origin(machine=self.machine if over_loopback else None)

    def _token(self, authorization: str | None, scope: Scope) -> Token | None:
        try:
            if self._on_loopback and not self._tokens.in_use():
                return None
            token = self._tokens.find(authorization)
        except UserError:
            raise Refusal("unavailable", "the tokens cannot be read") from None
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


def _host_name(request: web.Request) -> str:
    host = request.headers.get("Host", "")
    return host if host.endswith("]") or ":" not in host else host.rpartition(":")[0]
