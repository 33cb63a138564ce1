from pathlib import Path
from typing import NamedTuple

import click
import msgspec

from buddyledger.app.cli import options, reading, report_tables
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.access import Writer
from buddyledger.app.writer.requests import CHOSEN_FILE, Request
from buddyledger.internal.text import counted
from buddyledger.model.errors import UserError
from buddyledger.reports import Connection, totals
from buddyledger.reports.labels import labels_of
from buddyledger.reports.query.matching import match_filters
from buddyledger.reports.query.selection import Selection
from buddyledger.store.staging import staging_folder
from buddyledger.store.tables.forget_queue import CHOSEN

_BY = ("user", "project")
_SHOWN = totals.Page(20, sort="tokens")
_ROWS_A_FETCH = 10_000


@click.command("forget")
@options.with_settings("timezone")
@options.selecting
@click.option("--all", "everything", is_flag=True, help="Forget every call.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def command(settings: Settings, selection: Selection, everything: bool, yes: bool) -> None:
    """Delete calls for good.

    It deletes the calls that `report` shows with the same filters. It shows them first and asks.
    Reading or receiving them again does not bring them back.

    \b
    Example: buddyledger forget --user alice --until 2026-06
    """
    is_filtered = selection != Selection(selection.preferences)
    if is_filtered == everything:
        raise UserError(
            "--all goes with no filter."
            if everything
            else "Say what to forget, with the filters of `report`. For every call, give --all."
        )
    if yes and (flag := _empty_flag()):
        # In a script, this is a variable that was not set.
        raise UserError(f"--{flag} is empty. For calls whose label is unknown, give --where NAME=.")
    # Not `refresh`: if the published files are behind, this must fail and not go on with them.
    with Writer(settings) as writer:
        writer.ask(Request("scan", settings.roots()))
    with staging_folder(settings.folder) as folder:
        # Chosen before the question, so that no call which arrives meanwhile goes unseen.
        found, labels, uncounted, rows, contacts, misses = reading.read_local(
            settings, lambda db: _choose(db, selection, folder / CHOSEN_FILE)
        )
        options.print_misses(misses)
        if not (rows or contacts or everything):
            click.echo("No calls match this range and these filters.")
            return
        if found.rows:
            report_tables.print_usage(found, _BY, "tokens", settings.preferences(), labels, None)
        what = counted(found.total["calls"], "call")
        if uncounted:
            what += f" and {counted(uncounted, 'uncounted record')}"
        if contacts:
            what += f" and the last contact of {counted(contacts, 'user')}"
        if not everything and (settings.disabled_sources or settings.disabled_products):
            say("No filter matches the calls of disabled sources and products. They stay.")
        if not yes:
            click.confirm(f"Forget {what} for good?", abort=True)
        with Writer(settings) as writer:
            writer.ask(Request("forget", staged=folder.name, everything=everything))
    click.echo(f"Forgot {what}.")
    if settings.lake:
        say("They leave the lake at this store's next write to it, while `serve` runs.")
    if settings.forward:
        say("What was already forwarded stays where it went. Forget it there too.")


def _empty_flag() -> str | None:
    given = click.get_current_context().params.items()
    return next((n for n, v in given if v == "" or (isinstance(v, tuple) and "" in v)), None)


class _Choice(NamedTuple):
    found: totals.Totals
    labels: totals.Row
    uncounted: int
    rows: int  # A turn with nothing left is a row, but no call.
    contacts: int  # Of named users who have no call.
    misses: list[str]


def _choose(db: Connection, typed: Selection, path: Path) -> _Choice:
    """Write the chosen rows to the file."""
    selection, misses = match_filters(db, typed)
    written = {"calls": 0, "uncounted": 0}
    encode = msgspec.json.Encoder().encode_lines
    with path.open("wb") as file:
        for table in written:
            result = db.execute(f"SELECT {CHOSEN} FROM {table} WHERE {selection.where()}")
            while rows := result.fetchmany(_ROWS_A_FETCH):
                file.write(encode(rows))
                written[table] += len(rows)
        idle = _users_without_calls(db, selection)
        file.write(encode([(None, user, None) for user in idle]))
    misses = [miss for miss in misses if not any(repr(user) in miss for user in idle)]
    found = totals.usage(db, selection, _BY, _SHOWN)
    labels = labels_of(db, selection.preferences, found.rows)
    return _Choice(found, labels, written["uncounted"], sum(written.values()), len(idle), misses)


def _users_without_calls(db: Connection, selection: Selection) -> list[str]:
    """A sidecar that calls in after its user was forgotten leaves a contact that no call names."""
    if selection.filters.keys() != {"user"} or selection.since or selection.until:
        return []
    query = " EXCEPT ".join(
        f"SELECT user_id FROM {table} WHERE {selection.where()}"
        for table in ("contacts", "calls", "uncounted")
    )
    return [user for (user,) in db.execute(query).fetchall()]
