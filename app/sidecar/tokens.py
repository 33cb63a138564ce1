"""Tokens, kept as hashes in the data folder. A change applies from the next request on."""

import base64
import binascii
import hashlib
import os
import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar.address import configured_url
from buddyledger.app.writer.data_folder import prepare_folder
from buddyledger.internal.addresses import is_loopback
from buddyledger.internal.files import replace_file, stamp_of
from buddyledger.internal.i18n import _
from buddyledger.internal.locks import Lock
from buddyledger.model.errors import UserError
from buddyledger.store import layout

Scope = Literal["send", "relay", "read", "read-own"]
Action = Literal["send", "read"]
_ACTIONS: dict[Scope, Action] = {
    "send": "send",
    "relay": "send",
    "read": "read",
    "read-own": "read",
}


def is_local_only(settings: Settings) -> bool:
    """Whether only this machine can reach the sidecar. Otherwise every request needs a token."""
    return is_loopback(settings.host) and not settings.behind_tls_proxy


def trusts_own_account(settings: Settings) -> bool:
    """Whether the account that runs the sidecar needs no token on `http_port` and `grpc_port`.

    A proxy or tunnel that runs as that account looks like it. TLS is a sign that there is one.
    """
    return is_local_only(settings) and not settings.tls_cert


def effect_on_this_machine(settings: Settings) -> str:
    """What tokens mean for the clients and the browser here, for whoever makes one."""
    if trusts_own_account(settings):
        return _(
            "Your own clients and page on this machine need no token. If a tunnel or a "
            "proxy leads to the sidecar, set behind_tls_proxy = true, and everyone needs "
            "one."
        )
    if settings.local_port:
        return _("Your own clients and page need no token at {url}.").format(
            url=configured_url(settings)
        )
    return _(
        "This hub asks everyone for a token, also on this machine. If you use coding "
        "agents here, set local_port = 4319, restart the hub, and run `buddyledger setup`."
    )


def last_local_refusal(folder: Path) -> float | None:
    """In epoch seconds: when an export from this machine was last refused for its token."""
    try:
        return (folder / layout.LAST_REFUSAL).stat().st_mtime
    except FileNotFoundError:
        return None


class Token(msgspec.Struct):
    id: str
    scope: Scope
    user: str
    created: str
    sha256: str  # The secret is random and long, so a slow hash would add nothing.
    revoked: str | None = None
    expires: str | None = None

    @property
    def is_valid(self) -> bool:
        return not self.revoked and not (self.expires and self.expires <= _now())

    @property
    def action(self) -> Action:
        return _ACTIONS[self.scope]


class Tokens:
    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / layout.TOKENS
        self._cached: tuple[object, dict[str, Token]] = None, {}

    def all(self) -> list[Token]:
        return list(self._by_hash().values())

    def find(self, authorization: str | None) -> Token | None:
        """The live token in a header: as a bearer, or as the password that a browser sends."""
        scheme, _, secret = (authorization or "").partition(" ")
        if scheme.lower() == "basic":
            try:
                secret = base64.b64decode(secret).decode().partition(":")[2]
            except (binascii.Error, ValueError):
                return None
        elif scheme.lower() != "bearer":
            return None
        token = self._by_hash().get(_hash(secret.strip()))
        return token if token and token.is_valid else None

    def are_needed_to(self, action: Action) -> bool:
        """Whether this machine's other accounts need a token. Revoked tokens count too.

        Any token closes reading. Only a sending token closes sending, so that a token for the page
        shuts out no client.
        """
        return any(action == "read" or token.action == "send" for token in self.all())

    def create(self, scope: Scope, user: str, expires: datetime | None = None) -> tuple[Token, str]:
        secret = f"bl_{secrets.token_urlsafe(32)}"
        token = Token(secrets.token_hex(4), scope, user, _now(), _hash(secret))
        token.expires = _as_text(expires) if expires else None
        self._change(lambda tokens: tokens.append(token))
        return token, secret

    def revoke(self, name: str, *, is_user: bool = False) -> list[Token]:
        """Revoke the token with this id, or else all those of the user with this name."""
        chosen: list[Token] = []

        def mark(tokens: list[Token]) -> None:
            by_id = [token for token in tokens if token.id == name and not is_user]
            chosen.extend(by_id or [token for token in tokens if token.user == name])
            if not chosen:
                raise UserError(_("No token has that id or user. See `buddyledger token list`."))
            for token in chosen:
                token.revoked = token.revoked or _now()

        self._change(mark)
        return chosen

    def _change(self, edit: Callable[[list[Token]], None]) -> None:
        prepare_folder(self._folder)
        with Lock(self._folder / layout.TOKENS_LOCK):
            tokens = self.all()
            edit(tokens)
            replace_file(self._path, msgspec.json.format(msgspec.json.encode(tokens)))

    def _by_hash(self) -> dict[str, Token]:
        try:
            status = os.stat(self._path)
            stamp = status.st_ino, stamp_of(status)
            if stamp != self._cached[0]:
                tokens = msgspec.json.decode(self._path.read_bytes(), type=list[Token])
                self._cached = stamp, {token.sha256: token for token in tokens}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError):
            raise UserError(
                _("{path} cannot be read. Restore it from a backup.").format(path=self._path)
            ) from None
        return self._cached[1]


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _now() -> str:
    return _as_text(datetime.now(UTC))


def _as_text(moment: datetime) -> str:
    """In UTC, so that texts compare as their times do."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
