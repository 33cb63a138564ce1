import click

from buddyledger.app.cli import options, output, tables
from buddyledger.app.settings import Settings, check_user_name
from buddyledger.app.sidecar.tokens import Scope, Tokens

_COLUMNS = ("id", "scope", "user", "created", "revoked")


@click.group("token")
def command() -> None:
    """Manage who may send to this sidecar and read from it."""


@command.command("create")
@options.with_settings()
@click.option("--user", required=True, metavar="NAME", help="Whose token it is.")
@click.option(
    "--scope",
    type=click.Choice(["send", "read"]),
    default="send",
    help="Send this user's calls, or read everyone's through the page.",
)
def create(settings: Settings, user: str, scope: Scope) -> None:
    """Make a token and print it, this once.

    \b
    Example: buddyledger token create --user dev-01
    """
    check_user_name(user)
    token, secret = Tokens(settings.folder).create(scope, user.strip())
    click.echo(f"Token {token.id} lets {token.user} {scope}. It is not shown again.", err=True)
    click.echo(secret)


@command.command("list")
@options.with_settings()
@options.output_format
def list_tokens(settings: Settings, form: str) -> None:
    """List the tokens, without their secrets.

    \b
    Example: buddyledger token list
    """
    rows = [[getattr(token, name) for name in _COLUMNS] for token in Tokens(settings.folder).all()]
    if form == "json":
        output.print_json([dict(zip(_COLUMNS, row, strict=True)) for row in rows])
    elif form == "csv":
        output.print_csv(_COLUMNS, rows)
    else:
        header = [name.capitalize() for name in _COLUMNS]
        tables.print_table(header, [list(map(tables.text, row)) for row in rows], names=len(header))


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
