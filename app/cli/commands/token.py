from datetime import UTC, datetime
from typing import get_args

import click
import msgspec

from buddyledger.app.cli import options, output, tables
from buddyledger.app.config.settings import Settings, check_user_name
from buddyledger.app.forwarding_words import describe_sidecar
from buddyledger.app.sidecar.tokens import Scope, Token, Tokens, effect_on_this_machine
from buddyledger.internal.escapes import without_escapes
from buddyledger.internal.i18n import N_, _, from_english, ngettext
from buddyledger.internal.text import text
from buddyledger.model.errors import UserError
from buddyledger.reports.contacts import Contact, contacts
from buddyledger.reports.formats import table_of
from buddyledger.reports.query import periods
from buddyledger.reports.query.rows import column_names
from buddyledger.store.published.manifest import MANIFEST

_MAY: dict[Scope, str] = {
    "send": N_("send"),
    "relay": N_("send in any user's name"),
    "read": N_("read everyone's calls"),
    "read-own": N_("read their own calls"),
}


class _Listed(msgspec.Struct):
    """A token, and if it is for sending, its user's last contact."""

    id: str
    scope: Scope
    user: str
    created: str
    revoked: str | None
    last_heard: str | None = None
    incomplete: bool | None = None
    calls_without_counts: int | None = None
    calls_without_credits: int | None = None
    expires: str | None = None
    versions: str | None = None  # Of the user's sidecars, with spaces between.
    products: str | None = None  # The coding agents that any of them forwards, likewise.


@click.group("token")
def command() -> None:
    """Manage who may send to this sidecar and read from it."""


@command.command("create")
@options.with_settings()
@click.option("--user", required=True, metavar="NAME", help="The user whom the token belongs to.")
@click.option(
    "--scope",
    type=click.Choice(get_args(Scope)),
    default="send",
    help="What the token may do: send this user's calls (the default), relay any user's, read "
    "everyone's, or read this user's own.",
)
@click.option("--expires", metavar="WHEN", help="Its last day, or a length such as 90d.")
def create(settings: Settings, user: str, scope: Scope, expires: str | None) -> None:
    """Make a token and print it. It is never shown again.

    \b
    Example: buddyledger token create --user dev-01
    """
    check_user_name(user)
    token, secret = Tokens(settings.folder).create(scope, user.strip(), _expiry(expires, settings))
    may = _(_MAY[scope])
    click.echo(
        _("Token {id} lets {user} {may}. It is not shown again.").format(
            id=token.id, user=token.user, may=may
        ),
        err=True,
    )
    click.echo(effect_on_this_machine(settings), err=True)
    click.echo(secret)


def _expiry(when: str | None, settings: Settings) -> datetime | None:
    if when is None:
        return None
    now = datetime.now(UTC)
    length = periods.read_length(when)
    end = (
        now + length
        if length
        else periods.read_bound(when, settings.preferences().zone, now, end=True)
    )
    if end <= now:
        raise UserError(_("--expires {when} is already over.").format(when=when))
    return end


@command.command("list")
@options.with_settings()
@options.output_format
def list_tokens(settings: Settings, form: str) -> None:
    """List the tokens, and when each user was last heard from.

    \b
    Example: buddyledger token list
    """
    tokens = Tokens(settings.folder).all()
    heard = {row.user: row for row in _contacts(settings)}
    rows = [_listed(token, heard.get(token.user)) for token in tokens]
    if form == "json":
        output.print_json(rows)
    elif form == "csv":
        output.print_csv(*table_of(rows, column_names(_Listed)))
    else:
        header = [_("Id"), _("Scope"), _("User"), _("Created"), _("Ends"), _("Last heard")]
        cells = [_cells(token, row) for token, row in zip(tokens, rows, strict=True)]
        tables.print_table(header, cells, names=len(header))
        for user, contact in heard.items():
            _print_remarks(contact, has_token=any(token.user == user for token in tokens))


def _contacts(settings: Settings) -> list[Contact]:
    """A broken store must not keep anyone from finding the token to revoke."""
    from buddyledger.app.cli import reading
    from buddyledger.app.writer.reading import read_local

    if not (settings.published / MANIFEST).exists():
        return []
    try:
        reading.refresh(settings, scan=False)
        preferences, now = settings.preferences(), datetime.now(UTC)
        return read_local(settings, lambda db: contacts(db, preferences, now))
    except UserError as error:
        click.echo(
            without_escapes(
                _("The last contacts are unknown. {cause}").format(cause=from_english(str(error)))
            ),
            err=True,
        )
        return []


def _last_heard(contact: Contact) -> str:
    return f"{contact.heard_at:%Y-%m-%dT%H:%M:%SZ}"


def _listed(token: Token, contact: Contact | None) -> _Listed:
    own = token.id, token.scope, token.user, token.created, token.revoked
    if contact is None or token.action != "send":
        return _Listed(*own, expires=token.expires)
    lacking = contact.calls_without_counts, contact.calls_without_credits
    versions = {sidecar.version for sidecar in contact.sidecars if sidecar.version}
    products = {name for sidecar in contact.sidecars for name in sidecar.products or ()}
    stated = (" ".join(sorted(names)) or None for names in (versions, products))
    return _Listed(*own, _last_heard(contact), contact.incomplete, *lacking, token.expires, *stated)


def _cells(token: Token, row: _Listed) -> list[tables.Cell]:
    ends = _("revoked") if token.revoked else token.expires if token.is_valid else _("expired")
    days = [token.created[:10], ends and ends[:10]]
    last_heard = row.last_heard or (_("never") if token.action == "send" else None)
    return [text(value) for value in (token.id, token.scope, token.user, *days, last_heard)]


def _print_remarks(contact: Contact, *, has_token: bool) -> None:
    user = text(contact.user)
    for sidecar in contact.sidecars:
        tables.say(f"{user}: {describe_sidecar(sidecar)}")
    if not has_token:
        time = _last_heard(contact)
        tables.say(
            _("{user} has no token here, and was last heard from at {time}.").format(
                user=user, time=time
            )
        )
    if contact.incomplete:
        tables.say(
            _("This hub lacks records that {user} sent. See `buddyledger doctor`.").format(
                user=user
            )
        )
    counts, credits = contact.calls_without_counts, contact.calls_without_credits
    if counts or credits:
        tables.say(
            ngettext(
                "{user} lately sent {n:,} call without counts and {credits:,} without credits. "
                "See `buddyledger doctor`.",
                "{user} lately sent {n:,} calls without counts and {credits:,} without "
                "credits. See `buddyledger doctor`.",
                counts,
            ).format(user=user, n=counts, credits=credits)
        )


@command.command("revoke")
@options.with_settings()
@click.argument("name", metavar="[ID]", required=False)
@click.option("--user", metavar="NAME", help="Revoke all of this user's tokens.")
def revoke(settings: Settings, name: str | None, user: str | None) -> None:
    """Revoke a token. A running sidecar refuses it from the next request on.

    \b
    Example: buddyledger token revoke 3f9a1c07
    """
    if bool(name) == bool(user):
        raise click.UsageError(_("Give a token's id, or --user."))
    for token in Tokens(settings.folder).revoke(user or name or "", is_user=bool(user)):
        click.echo(_("Token {token_id} is revoked.").format(token_id=token.id))
