import click

from buddyledger.app.cli import options, output, reading, report_tables, tables
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.reading import read_local
from buddyledger.internal.i18n import N_, _, ngettext
from buddyledger.internal.text import amount, count, joined, text, width_of
from buddyledger.pipeline.explain import COUNTS, Explanation, explain_id
from buddyledger.reports import Connection
from buddyledger.reports.calls import Call, Rate
from buddyledger.reports.labels import Labels, labels_of
from buddyledger.reports.payment import payment_of
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.query.units import money

_JOINS = {
    "single": N_("One record saw it."),
    "id": N_("Rule 2 joined the records that have the same id."),
    "counts": N_("Rule 5 paired records that share no id by their counts and time."),
    "time": N_("Rule 5 paired a record that lacks counts with the one in whose time it lies."),
    "one_count": N_("Rule 5 paired two records of one session by their time and one count."),
    "same_turn": N_("Rule 5 joined copies of a turn by their start and usage."),
    "remainder": N_("Rule 6 left of this total what its known calls do not cover."),
}
_IDS = ("request_id", "session_id", "turn_id")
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

    def query(db: Connection) -> tuple[Explanation | list[Call], Labels]:
        found = explain_id(db, preferences, settings.policy, name)
        return found, labels_of(
            db, preferences, found if isinstance(found, list) else found.covered
        )

    found, labels = read_local(settings, query)
    if form == "json":
        output.print_json({"calls": found} if isinstance(found, list) else _as_json(found))
    elif isinstance(found, list):
        report_tables.print_calls(
            found, "tokens", payment_of(found, preferences), preferences, labels
        )
        say(_("For the evidence: buddyledger explain CALL"), dim=True)
    else:
        _print(found, preferences, labels)


def _as_json(found: Explanation) -> dict[str, object]:
    return flatten(found) | {"observations": [record.columns() for record in found.observations]}


def _print(found: Explanation, preferences: Preferences, labels: Labels) -> None:
    call, observations = found.call, found.observations
    click.secho(_("Call {id} at {time}").format(id=call.call_id, time=call.local_time), bold=True)
    for label in _IDS:
        if value := getattr(call, label):
            click.echo(f"{label:<11} {text(value)}")
    say(joined(*(_(_JOINS[join]) for join in call.match.split("+"))))
    if call.conflict:
        say(_("The counts conflict. The most trusted record stands whole (rule 4)."))
    click.echo()
    for number, record in enumerate(observations, 1):
        observation = record.observation
        line = f":{observation.line}" if observation.line else ""
        places = [observation.path and observation.path + line, observation.span]
        where = ", ".join(filter(None, places)) or _("forwarded by {machine}").format(
            machine=observation.machine
        )
        note = " " + _("(revised later in its file)") if record.superseded else ""
        click.echo(f"#{number} {observation.source}{note}\n   {text(where)}")
    for start in range(0, len(observations), _SIDE_BY_SIDE):
        click.echo()
        _print_fields(found, start)
    if found.covered:
        click.echo("\n" + _("The known calls that it covers:"))
        paid = payment_of(found.covered, preferences)
        report_tables.print_calls(found.covered, "tokens", paid, preferences, labels)
    if forgotten := found.forgotten_tokens:
        # The subagents of one turn share their known calls, so each may have lost more.
        taken = _("Calls that were forgotten took {n:,} tokens from the total.")
        if call.purpose == "subagent":
            taken = _("Calls that were forgotten took at least {n:,} tokens from the total.")
        click.echo()
        say(taken.format(n=forgotten))
    click.echo()
    _print_cost(call, found.rate, preferences)


def _print_fields(found: Explanation, start: int) -> None:
    shown = [record.columns() for record in found.observations[start : start + _SIDE_BY_SIDE]]
    room = (tables.terminal_width() - 28) // (len(shown) + 1) - 1

    def cell(value: object) -> str:
        whole = f"{value:,}" if type(value) is int else text(value)
        while width_of(whole) > room:
            whole = whole[:-2] + "~"
        return whole

    rows = [
        [name.removesuffix("_tokens"), f"#{origin}" if origin else ""]
        + [cell(record[name]) for record in (flatten(found.call), *shown)]
        for name, origin in found.origins.items()
        if name not in _IDS
        and (any(record[name] is not None for record in shown) or name in COUNTS[:2])
    ]
    titles = [cell(f"#{n} {o['source']}") for n, o in enumerate(shown, start + 1)]
    tables.print_table([_("Field"), _("From"), _("Call"), *titles], rows, names=2)


def _print_cost(call: Call, rate: Rate | None, preferences: Preferences) -> None:
    paid = payment_of([call], preferences)
    estimate = _(report_tables.AMOUNT_TITLES[paid.estimate])
    if "credits" in paid.amounts:
        bill = report_tables.as_amount(call, "bill", preferences).full
        billed = _("Billed: {credits} credits.")
        if "bill" in paid.amounts:
            billed = _("Billed: {credits} credits, which is {bill}.")
        say(billed.format(credits=amount(call.credits).full, bill=bill))
    if rate is None:
        lacks = _("No {amount}, because it has no price: see `buddyledger doctor`.")
        if call.total_tokens is None:
            lacks = _("No {amount}, because it has no counts.")
        say(lacks.format(amount=estimate.lower()))
        return

    def priced(points: float | None) -> list[tables.Cell]:
        return [
            count(points),
            report_tables.as_money(money(points, preferences), preferences),
        ]

    # Input without a split is priced as uncached.
    uncached = call.input_tokens if call.uncached_tokens is None else call.uncached_tokens
    parts = (
        ("uncached", uncached, rate.input, call.uncached_points),
        ("cache_read", call.cache_read_tokens, rate.cache_read, call.cache_read_points),
        ("cache_write", call.cache_write_tokens, rate.cache_write, call.cache_write_points),
        ("output", call.output_tokens, rate.output, call.output_points),
    )
    rows = [[part, count(n), f"{price:g}", *priced(points)] for part, n, price, points in parts]
    if call.web_searches:
        rows.append(["web_search", "", "", *priced(call.search_points)])
    total: list[tables.Cell] = [_("Total"), count(call.total_tokens), ""]
    header = [_("Part"), _("Tokens"), _("USD/million"), _("Points"), estimate]
    tables.print_table(header, rows, total=total + priced(call.cost_points))
    rates = _("Rates: {source}.")
    if rate.above_input > 0:
        rates = _("Rates: {source}, for input above {n:,}.")
    say(rates.format(source=rate.source, n=rate.above_input))
    if call.web_searches:
        say(
            ngettext(
                "It made {n:,} web search, at {price:g} USD for 1,000.",
                "It made {n:,} web searches, at {price:g} USD for 1,000.",
                call.web_searches,
            ).format(n=call.web_searches, price=(rate.search or 0) / 1000)
        )
    if call.partial:
        say(_("It is a partial call: the total has only the side that was reported."))
    for part, tokens, price in (
        ("cache_write_1h", call.cache_write_1h_tokens, rate.cache_write_1h),
        ("input_audio", call.input_audio_tokens, rate.input_audio),
        ("output_audio", call.output_audio_tokens, rate.output_audio),
    ):
        if tokens and price is not None:
            say(
                _("Of these, {n:,} are {part}, at {price:g}.").format(
                    n=tokens, part=part, price=price
                )
            )
