"""Who may send and who may read."""

import ssl
from contextlib import suppress
from contextvars import ContextVar

from aiohttp import web
from aiohttp.typedefs import Handler

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar.accounts import is_other_account, is_own_account
from buddyledger.app.sidecar.tokens import Action, Token, Tokens, is_local_only, trusts_own_account
from buddyledger.internal.addresses import is_loopback
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.receiver.exports import Origin, Relay
from buddyledger.receiver.http import peer_of
from buddyledger.receiver.service import CODES, Peer, Refusal
from buddyledger.store import layout

_UNREADABLE = "the tokens cannot be read"
_OPEN_PATHS = ("/healthz", "/readyz", "/v1/traces", "/v1/metrics", "/v1/logs")
# One text for every refusal, since a browser keeps a password under it.
_SIGN_IN = 'Basic realm="buddyledger: the password is a reading token, not a sending token"'
_NOT_YOURS = (
    "This sidecar belongs to another account on this machine. Its owner can let you in with "
    "`buddyledger token create --user NAME --scope read`."
)


class _Reader:
    def __init__(self, token: Token | None) -> None:
        self.user = token.user if token else None
        self.only_user = self.user if token and token.scope == "read-own" else None
        self.was_asked = False


_reader: ContextVar[_Reader] = ContextVar("reader")


def only_user() -> str | None:
    """The user to whom the request being answered is limited. Outside a request this raises."""
    reader = _reader.get()
    reader.was_asked = True
    return reader.only_user


def signed_in_user() -> str | None:
    """The user whose token came with the request being answered."""
    return _reader.get().user


class Gate:
    """Checks the token of each request.

    A sidecar that only this machine can reach asks for none until a token has been made, and does
    not ask the account that runs it. A hub asks everyone, except that account on `local_port`.
    """

    def __init__(self, settings: Settings) -> None:
        self._tokens = Tokens(settings.folder)
        self._local_only = is_local_only(settings)
        self._trusts_own_account = trusts_own_account(settings)
        self._local_port = settings.local_port
        self._last_refusal = settings.folder / layout.LAST_REFUSAL
        self._own_user = settings.user
        self._relay_user_attribute = settings.relay_user_attribute
        self.machine: str | None = None
        if self._local_only:
            return
        faults = []
        if not any(token.is_valid for token in self._tokens.all()):
            where = _("on {host}").format(host=settings.host)
            where = _("behind a proxy") if settings.behind_tls_proxy else where
            faults.append(
                _(
                    "Listening {where} would let anyone in. Make a token first: "
                    "`buddyledger token create --user NAME`."
                ).format(where=where)
            )
        if not (settings.tls_cert or settings.behind_tls_proxy):
            faults.append(
                _(
                    "Tokens would reach {host} in clear text. Set tls_cert and tls_key, or "
                    "behind_tls_proxy = true if only a proxy that ends TLS can reach these "
                    "ports."
                ).format(host=settings.host)
            )
        if faults:
            raise UserError("\n".join(faults))

    def admit(self, authorization: str | None, peer: Peer) -> Origin:
        """Whose an export is. Raises Refusal."""
        try:
            token = self._token(authorization, peer, "send")
        except Refusal as refusal:
            if peer.is_local and refusal.reason != "unavailable":
                with suppress(OSError):
                    self._last_refusal.touch()  # For `doctor`: a client drops a refusal silently.
            raise
        if token is None:
            return Origin(machine=self.machine if is_loopback(peer.host) else None)
        if token.scope == "relay":
            known = {other.user for other in self._tokens.all() if other.scope != "relay"}
            relay = Relay(self._relay_user_attribute, self._own_user, known)
            return Origin(None, token.user, token.user, relay)
        # Behind a proxy everyone comes over loopback, so a token's holder is on no known machine.
        # The sidecar's own user gets no `sender`, so that their spans join the files read here.
        return Origin(None, token.user, None if token.user == self._own_user else token.user)

    def senders(self) -> tuple[str, ...]:
        """The users who hold a valid token to send."""
        valid = (token for token in self._tokens.all() if token.is_valid)
        return tuple(sorted({token.user for token in valid if token.action == "send"}))

    def obstacle(self) -> str | None:
        """Why every request would be refused, if so."""
        try:
            self._tokens.all()
        except UserError:
            return _UNREADABLE
        return None

    def _token(self, authorization: str | None, peer: Peer, action: Action) -> Token | None:
        """The request's token, or None if it needs none. Raises Refusal."""
        try:
            if self._local_only and not self._tokens.are_needed_to(action):
                return None
            token = self._tokens.find(authorization)
        except UserError:
            raise Refusal("unavailable", _UNREADABLE) from None
        # Whoever shows a token is judged by it, so that a revoked one fails here too.
        is_own_port = self._trusts_own_account or peer.server_port == self._local_port
        if is_own_port and not authorization and peer.is_local and is_own_account(peer):
            return None
        if token is None:
            raise Refusal("unauthenticated", f"a valid token to {action} is needed")
        if token.action != action:
            raise Refusal(
                "forbidden", f"this token may not {action}: a {action}ing token is needed"
            )
        return token

    @web.middleware
    async def guard_reading(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Check a reading token on every path but the health checks and OTLP's."""
        if request.path in _OPEN_PATHS:
            return await handler(request)
        # Under another name, it is a site that points at 127.0.0.1, or it came through a proxy.
        has_local_name = is_loopback(_host_name(request))
        try:
            peer = peer_of(request) if has_local_name else Peer()
            token = self._token(request.headers.get("Authorization"), peer, "read")
        except Refusal as refusal:
            return _refuse_reader(request, refusal)
        if token is None and not has_local_name:
            return web.Response(status=403, text="open this page as localhost or 127.0.0.1")
        # Prometheus has an account of its own, and its series name no project or session.
        is_private = request.path != "/metrics" and not request.path.startswith("/static/")
        if token is None and is_private and is_other_account(peer):
            return web.Response(status=403, text=_NOT_YOURS)
        reader = _Reader(token)
        earlier = _reader.set(reader)
        try:
            response = await handler(request)
        finally:
            _reader.reset(earlier)
        # A handler that never called `only_user` may have read every user's rows.
        is_page_itself = request.path == "/" or request.path.startswith("/static/")
        if reader.only_user and not (reader.was_asked or is_page_itself or response.status >= 400):
            return web.Response(status=403, text="this token reads only its own user's calls")
        return response


def _refuse_reader(request: web.Request, refusal: Refusal) -> web.Response:
    if refusal.reason == "unavailable":
        return web.Response(status=503, text=str(refusal))
    # A browser asks again only after a 401, and shows this text when its prompt is dismissed.
    is_typed = request.headers.get("Authorization", "").lower().startswith("basic ")
    status = 401 if is_typed else CODES[refusal.reason].http
    text = (
        f"Not signed in: {refusal}. Reload, and give a reading token as the password. "
        "`buddyledger token create --scope read` makes one on the hub."
    )
    # It would also prompt for each of an open page's refreshes, but knows no prompt for Bearer.
    is_refresh = request.headers.get("Sec-Fetch-Dest") == "empty"
    challenge = {"WWW-Authenticate": "Bearer" if is_refresh else _SIGN_IN}
    return web.Response(status=status, text=text, headers=challenge)


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError:
        raise UserError(
            _(
                "{tls_cert} and {tls_key} are not a readable PEM certificate and its "
                "unencrypted key."
            ).format(tls_cert=settings.tls_cert, tls_key=settings.tls_key)
        ) from None
    return context


def _host_name(request: web.Request) -> str:
    host = request.headers.get("Host", "")
    return host if host.endswith("]") or ":" not in host else host.rpartition(":")[0]
