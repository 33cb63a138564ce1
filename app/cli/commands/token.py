from datetime import UTC, datetime
from typing import get_args

import click

from buddyledger.app.cli import options, output, tables
from buddyledger.app.config.settings import Settings, check_user_name
from buddyledger.app.sidecar.tokens import Scope, Token, Tokens, effect_on_this_machine
from buddyledger.internal.escapes import without_escapes
from buddyledger.internal.text import counted, text
from buddyledger.model.errors import UserError
from buddyledger.reports.contacts import contacts
from buddyledger.reports.totals import Row
from buddyledger.store.published.manifest import MANIFEST

_COLUMNS = ("id", "scope", "user", "created", "revoked")
_OF_THE_USER = ("last_heard", "incomplete", "calls_without_counts", "calls_without_credits")
_MAY: dict[Scope, str] = {
    "send": "send",
    "relay": "send in any user's name",
    "read": "read everyone's calls",
    "read-own": "read their own calls",
}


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
def create(settings: Settings, user: str, scope: Scope) -> None:
    """Make a token and print it. It is never shown again.

    \b
    Example: buddyledger token create --user dev-01
    """
    check_user_name(user)
    token, secret = Tokens(settings.folder).create(scope, user.strip())
    click.echo(
        f"Token {token.id} lets {token.user} {_MAY[scope]}. It is not shown again.", err=True
    )
    click.echo(effect_on_this_machine(settings), err=True)
    click.echo(secret)


@command.command("list")
@options.with_settings()
@options.output_format
def list_tokens(settings: Settings, form: str) -> None:
    """List the tokens, and when each user was last heard from.

    \b
    Example: buddyledger token list
    """
    tokens = Tokens(settings.folder).all()
    heard = {row["user"]: row for row in _contacts(settings)}
    rows = [_row(token, heard) for token in tokens]
    if form == "json":
        output.print_json(rows)
    elif form == "csv":
        output.print_csv((*_COLUMNS, *_OF_THE_USER), [row.values() for row in rows])
    else:
        header = [*(name.capitalize() for name in _COLUMNS), "Last heard"]
        cells = [_cells(token, row) for token, row in zip(tokens, rows, strict=True)]
        tables.print_table(header, cells, names=len(header))
        for row in heard.values():
            _print_remarks(row, has_token=any(token.user == row["user"] for token in tokens))


def _contacts(settings: Settings) -> list[Row]:
    """A broken store must not keep anyone from finding the token to revoke."""
    from buddyledger.app.cli import reading
    from buddyledger.app.writer.reading import read_local

    if not (settings.published / MANIFEST).exists():
        return []
    try:
        reading.refresh(settings, scan=False)
        preferences, now = settings.preferences(), datetime.now(UTC)
        rows = read_local(settings, lambda db: contacts(db, preferences, now))
    except UserError as error:
        click.echo(without_escapes(f"The last contacts are unknown. {error}"), err=True)
        return []
    return [row | {"last_heard": f"{row['heard_at']:%Y-%m-%dT%H:%M:%SZ}"} for row in rows]


def _row(token: Token, heard: dict[str, Row]) -> Row:
    contact = heard.get(token.user, {}) if token.action == "send" else {}
    own = {name: getattr(token, name) for name in _COLUMNS}
    return own | {name: contact.get(name) for name in _OF_THE_USER}


def _cells(token: Token, row: Row) -> list[tables.Cell]:
    days = [token.created[:10], token.revoked and token.revoked[:10]]
    last_heard = row["last_heard"] or ("never" if token.action == "send" else None)
    return [text(value) for value in (token.id, token.scope, token.user, *days, last_heard)]


def _print_remarks(contact: Row, *, has_token: bool) -> None:
    user = text(contact["user"])
    if not has_token:
        tables.say(f"{user} has no token here, and was last heard from at {contact['last_heard']}.")
    if contact["incomplete"]:
        tables.say(f"This hub lacks records that {user} sent. See `buddyledger doctor`.")
    counts, credits = contact["calls_without_counts"], contact["calls_without_credits"]
    if counts or credits:
        tables.say(
            f"{user} lately sent {counted(counts, 'call')} without counts and {credits:,} "
            "without credits. See `buddyledger doctor`."
        )


@command.command("revoke")
@options.with_settings()
@click.argument("token_id", metavar="ID")
def revoke(settings: Settings, token_id: str) -> None:
    """Revoke a token. A running sidecar refuses it from the next request on.

    \b
    Example: buddyledger token revoke 3f9a1c07
    """
    Tokens(settings.folder).revoke(token_id)
    click.echo(f"Token {token_id} is revoked.")
