from typing import Any

import click

from buddyledger.app.cli import options, output, reading, report_tables, tables
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.reading import read_local
from buddyledger.internal.text import count, text, width_of
from buddyledger.pipeline.explain import COUNTS, explain_id
from buddyledger.reports import Connection
from buddyledger.reports.labels import labels_of
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.totals import Row, money

_JOINS = {
    "single": "One record saw it.",
    "id": "Rule 2 joined the records that have the same id.",
    "counts": "Rule 5 paired records that share no id by their counts and time.",
    "time": "Rule 5 paired a record that lacks counts with the one in whose time it lies.",
    "one_count": "Rule 5 paired two records of one session by their time and one count.",
    "same_turn": "Rule 5 joined copies of a turn by their start and usage.",
    "remainder": "Rule 6 left of this turn what its known calls do not cover.",
}
# Each part of a cost, with the name of its rate.
_PRICED = {
    "uncached": "input",
    "cache_read": "cache_read",
    "cache_write": "cache_write",
    "output": "output",
}
_SIDE_BY_SIDE = 3


@click.command("explain")
@options.with_settings("timezone")
@click.argument("name", metavar="ID")
@options.table_or_json
def command(settings: Settings, name: str, form: str) -> None:
    """Show the evidence for one call, or list a session's calls.

    ID is a call id, a request id or a session id, or the start of one.

    \b
    Example: buddyledger explain 01a2ca8b7d5b77f593f600449e1bc3e9
    """
    reading.refresh(settings, scan=False)
    preferences = settings.preferences()

    def query(db: Connection) -> tuple[dict[str, Any], Row]:
        found = explain_id(db, preferences, settings.policy, name)
        return found, labels_of(db, preferences, found.get("calls") or found["covered"])

    found, labels = read_local(settings, query)
    if form == "json":
        output.print_json(found)
    elif "calls" in found:
        report_tables.print_calls(found["calls"], "tokens", preferences, labels)
        say("For the evidence: buddyledger explain CALL", dim=True)
    else:
        _print(found, preferences, labels)


def _print(found: dict[str, Any], preferences: Preferences, labels: Row) -> None:
    call, observations = found["call"], found["observations"]
    click.secho(f"Call {call['call_id']} at {call['local_time']}", bold=True)
    for label in ("request_id", "session_id", "turn_id"):
        if call[label]:
            click.echo(f"{label:<11} {text(call[label])}")
    say(" ".join(_JOINS[join] for join in call["match"].split("+")))
    if call["conflict"]:
        say("The counts conflict. The most trusted record stands whole (rule 4).")
    click.echo()
    for number, observation in enumerate(observations, 1):
        line = f":{observation['line']}" if observation["line"] else ""
        places = [observation["path"] and observation["path"] + line, observation["span"]]
        where = ", ".join(filter(None, places)) or f"forwarded by {observation['machine']}"
        note = " (revised later in its file)" if observation["superseded"] else ""
        click.echo(f"#{number} {observation['source']}{note}\n   {text(where)}")
    for start in range(0, len(observations), _SIDE_BY_SIDE):
        click.echo()
        _print_fields(found, start)
    if found["covered"]:
        click.echo("\nThe turn's known calls:")
        report_tables.print_calls(found["covered"], "tokens", preferences, labels)
    if forgotten := found["forgotten_tokens"]:
        # The subagents of one turn share their known calls, so each may have lost more.
        bound = "at least " if call["purpose"] == "subagent" else ""
        click.echo()
        say(f"Calls that were forgotten took {bound}{forgotten:,} tokens from the turn's total.")
    click.echo()
    _print_cost(call, found["rate"], preferences)


def _print_fields(found: dict[str, Any], start: int) -> None:
    shown = found["observations"][start : start + _SIDE_BY_SIDE]
    room = (tables.terminal_width() - 28) // (len(shown) + 1) - 1

    def cell(value: object) -> str:
        whole = f"{value:,}" if type(value) is int else text(value)
        while width_of(whole) > room:
            whole = whole[:-2] + "~"
        return whole

    rows = [
        [name.removesuffix("_tokens"), f"#{origin}" if origin else ""]
        + [cell(record[name]) for record in (found["call"], *shown)]
        for name, origin in found["origins"].items()
        if name not in ("request_id", "session_id", "turn_id")
        and (any(record[name] is not None for record in shown) or name in COUNTS[:2])
    ]
    titles = [cell(f"#{n} {o['source']}") for n, o in enumerate(shown, start + 1)]
    tables.print_table(["Field", "From", "Call", *titles], rows, names=2)


def _print_cost(call: Row, rate: Row | None, preferences: Preferences) -> None:
    if rate is None:
        lacks = "counts" if call["total_tokens"] is None else "price: see `buddyledger doctor`"
        say(f"No cost, because it has no {lacks}.")
        return

    def priced(points: float | None) -> list[tables.Cell]:
        return [
            count(points),
            report_tables.as_money(money(points, preferences), preferences),
        ]

    # Input without a split is priced as uncached.
    tokens = dict(call)
    if call["uncached_tokens"] is None:
        tokens["uncached_tokens"] = call["input_tokens"]
    rows = [
        [
            part,
            count(tokens[f"{part}_tokens"]),
            f"{rate[price]:g}",
            *priced(call[f"{part}_points"]),
        ]
        for part, price in _PRICED.items()
    ]
    total: list[tables.Cell] = ["Total", count(call["total_tokens"]), ""]
    header = ["Part", "Tokens", "USD/million", "Points", "Cost"]
    tables.print_table(header, rows, total=total + priced(call["cost_points"]))
    tier = f", for input above {rate['above_input']:,}" if rate["above_input"] > 0 else ""
    say(f"Rates: {rate['source']}{tier}.")
    if call["partial"]:
        say("It is a partial call: the total has only the side that was reported.")
    for part in ("cache_write_1h", "input_audio", "output_audio"):
        if call[f"{part}_tokens"] and rate[part] is not None:
            say(f"Of these, {tokens[f'{part}_tokens']:,} are {part}, at {rate[part]:g}.")
