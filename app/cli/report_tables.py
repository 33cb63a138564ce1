"""Reports as tables."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from buddyledger.app.cli.fitting import has_width, print_fitted
from buddyledger.app.cli.tables import Cell, say
from buddyledger.internal.i18n import N_, _, ngettext
from buddyledger.internal.text import Figure, amount, count, percent, symbol_of, text
from buddyledger.reports.calls import Call
from buddyledger.reports.labels import Labels
from buddyledger.reports.payment import Amount, Payment, credit_amounts
from buddyledger.reports.query.grouping import G, Totals
from buddyledger.reports.query.rows import Group
from buddyledger.reports.query.selection import PERIODS, Preferences
from buddyledger.reports.query.units import money
from buddyledger.reports.speed import Speed
from buddyledger.reports.usage import Usage

R = TypeVar("R")
Columns = dict[str, Callable[[R], Cell]]  # By their titles in English.
# The columns that a narrow window gives up, least needed first, each with the start of its name
# for --sort. The column that is sorted by stays.
_DETAILS = (
    {"1st ms": "first_token", "Tok/s": "output_tokens_per", "Think": "reasoning", "Saved": "saved"},
    {"Uncached": "uncached", "Cache rd": "cache_read", "Cache wr": "cache_write"},
    {"Output": "output", "Timed": "timed"},
)
# These go only from a row that is too wide even with its names cut.
_LESSER = ({"Hit": "hit"}, {"Calls": "calls"})
# Listed only for the catalogs: a dimension's title is made from its name.
_DIMENSION_TITLES = (
    *(N_("Hour"), N_("Day"), N_("Week"), N_("Month"), N_("Cycle"), N_("Session"), N_("Turn")),
    *(N_("Project"), N_("Branch"), N_("Model"), N_("Tier"), N_("Product"), N_("Purpose")),
    *(N_("User"), N_("Machine"), N_("Team"), N_("Provider"), N_("Agent"), N_("Status")),
    *(N_("Sources"), N_("Conflict"), N_("Tool"), N_("Folder")),
)
_MARKS = (
    *(N_("subagent"), N_("compaction"), N_("background"), N_("error"), N_("cancelled")),
    *(N_("turn"), N_("session"), N_("partial")),
)
AMOUNT_TITLES: dict[Amount, str] = {
    "credits": N_("Credits"),
    "bill": N_("Bill"),
    "list_price": N_("List price"),
    "cost": N_("Cost"),
}


def currency_symbol(preferences: Preferences) -> str:
    return symbol_of(preferences.currency)


def as_money(value: float | None, preferences: Preferences) -> Figure:
    return amount(value, currency_symbol(preferences))


def as_amount(row: Usage | Call, name: Amount, preferences: Preferences) -> Figure:
    if name == "credits":
        return amount(row.credits)
    if name == "bill":
        return amount(row.credits_cost, symbol_of(preferences.credits_currency))
    return as_money(row.cost, preferences)


def _unit_columns(unit: str, paid: Payment, preferences: Preferences) -> Columns[Usage | Call]:
    def amounts(*names: Amount) -> Columns[Usage | Call]:
        return {
            AMOUNT_TITLES[n]: partial(as_amount, name=n, preferences=preferences) for n in names
        }

    def priced(points: float | None) -> Cell:
        if unit == "points":
            return count(points)
        return as_money(money(points, preferences), preferences)

    hit: Columns[Usage | Call] = {N_("Hit"): lambda row: percent(row.cache_hit_rate)}
    if unit == "tokens":
        return {
            N_("Uncached"): lambda row: count(row.uncached_tokens),
            N_("Cache rd"): lambda row: count(row.cache_read_tokens),
            N_("Cache wr"): lambda row: count(row.cache_write_tokens),
            N_("Output"): lambda row: count(row.output_tokens),
            N_("Total"): lambda row: count(row.total_tokens),
            **hit,
            **amounts(*paid.amounts),
        }
    if unit == "credits":
        credits = amounts(*credit_amounts(preferences))
        return {N_("Tokens"): lambda row: count(row.total_tokens), **hit, **credits}
    total = N_("Total") if paid.estimate == "cost" else AMOUNT_TITLES[paid.estimate]
    return {
        **(amounts("bill") if "bill" in paid.amounts else {}),
        N_("Uncached"): lambda row: priced(row.uncached_points),
        N_("Cache rd"): lambda row: priced(row.cache_read_points),
        N_("Cache wr"): lambda row: priced(row.cache_write_points),
        N_("Output"): lambda row: priced(row.output_points),
        total: lambda row: priced(row.cost_points),
        N_("Saved"): lambda row: priced(row.saved_points),
        **hit,
    }


def _spare(groups: Sequence[dict[str, str]], sort: str | None) -> list[list[str]]:
    typed = (sort or "").lower().replace("-", "_")
    return [[t for t, name in group.items() if not typed.startswith(name)] for group in groups]


def _moment(local_time: str) -> str:
    return local_time.removeprefix(f"{datetime.now(UTC).year}-")


def _name_columns(by: Sequence[str], labels: Labels) -> Columns[Group]:
    def name(dimension: str) -> Callable[[Group], Cell]:
        short = labels.short if dimension in ("session", "turn") else {}
        return lambda row: text(short.get((value := row.dimensions[dimension]) or "", value))

    def start(row: Group) -> str:
        label = labels.sessions.get(row.dimensions["session"] or "")
        return text(label and _moment(label.start))

    def project(row: Group) -> str:
        label = labels.sessions.get(row.dimensions["session"] or "")
        return text(label and label.project)

    columns: Columns[Group] = {}
    for dimension in by:
        columns[dimension.capitalize()] = name(dimension)
        if dimension == "session" and labels.sessions:
            columns[N_("Start")] = start
            if "project" not in by:
                columns["Project"] = project
    return columns


def print_totals(
    totals: Totals[G],
    by: Sequence[str],
    columns: Columns[G],
    labels: Labels,
    sort: str | None = None,
) -> bool:
    """Returns whether every figure is shown in full."""
    names = _name_columns(by, labels)
    cells = [*names.values(), *columns.values()]
    total = [_("Total"), *[""] * (len(names) - 1), *(c(totals.total) for c in columns.values())]
    may_trim = has_width() or "session" in by or "turn" in by
    whole = [name.capitalize() for name in (*PERIODS, "session", "turn", "start")]
    exact = print_fitted(
        [[*names, *columns], *([cell(row) for cell in cells] for row in totals.rows), total],
        names=len(names),
        has_total=True,
        spare=_spare(_DETAILS, sort) if may_trim else (),
        elastic=[title for title in names if may_trim and title not in whole],
        last_spare=_spare(_LESSER, sort) if may_trim else (),
    )
    if more := totals.groups - len(totals.rows):
        say(
            ngettext(
                "The total includes {n:,} more row. See --limit and --since.",
                "The total includes {n:,} more rows. See --limit and --since.",
                more,
            ).format(n=more),
            dim=True,
        )
    return exact


def print_usage(
    totals: Totals[Usage],
    by: Sequence[str],
    unit: str,
    paid: Payment,
    preferences: Preferences,
    labels: Labels,
    sort: str | None,
) -> None:
    columns: Columns[Usage] = {N_("Calls"): lambda row: count(row.calls)}
    columns |= _unit_columns(unit, paid, preferences)
    if not print_totals(totals, by, columns, labels, sort) and unit == "tokens":
        _print_exact(totals.total)


def _print_exact(total: Usage) -> None:
    say(
        _(
            "Exactly {total_tokens} tokens: {uncached_tokens} uncached, {cache_read_tokens} "
            "cache read, {cache_write_tokens} cache write, {output_tokens} output."
        ).format(
            total_tokens=count(total.total_tokens).full,
            uncached_tokens=count(total.uncached_tokens).full,
            cache_read_tokens=count(total.cache_read_tokens).full,
            cache_write_tokens=count(total.cache_write_tokens).full,
            output_tokens=count(total.output_tokens).full,
        )
    )


def print_speed(totals: Totals[Speed], by: Sequence[str], labels: Labels) -> None:
    columns: Columns[Speed] = {
        N_("Calls"): lambda row: count(row.calls),
        N_("Timed"): lambda row: count(row.timed_calls),
        N_("Errors"): lambda row: count(row.errors),
        N_("First ms"): lambda row: count(row.first_token_ms_median),
        N_("p95 ms"): lambda row: count(row.first_token_ms_p95),
        N_("Tokens/s"): lambda row: count(row.tokens_per_second_median),
        N_("p95 /s"): lambda row: count(row.tokens_per_second_p95),
    }
    print_totals(totals, by, columns, labels)
    say(_("Time to the first token and output tokens per second: median and p95."), dim=True)
    if total := totals.total.calls - totals.total.timed_calls:
        say(
            ngettext("No source timed {n:,} call.", "No source timed {n:,} calls.", total).format(
                n=total
            ),
            dim=True,
        )


def print_calls(
    calls: Sequence[Call],
    unit: str,
    paid: Payment,
    preferences: Preferences,
    labels: Labels,
    sort: str | None = None,
) -> None:
    columns: Columns[Call] = {}
    for title, cell in _unit_columns(unit, paid, preferences).items():
        columns[title] = cell
        if (unit, title) == ("tokens", N_("Output")):
            columns[N_("Think")] = lambda call: count(call.reasoning_tokens)
    columns[N_("1st ms")] = lambda call: count(call.first_token_ms)
    columns[N_("Tok/s")] = lambda call: count(call.output_tokens_per_second)

    def kind(call: Call) -> str:
        marks = (call.purpose, call.status, call.grain, "partial" if call.partial else None)
        return " ".join(_(mark) for mark in marks if mark in _MARKS)

    rows = (
        [
            _moment(call.local_time),
            labels.short[call.call_id],
            text(call.model),
            kind(call),
            *(cell(call) for cell in columns.values()),
        ]
        for call in calls
    )
    print_fitted(
        [[N_("Time"), N_("Call"), "Model", "", *columns], *rows],
        names=4,
        has_total=False,
        spare=_spare(_DETAILS, sort),
        last_spare=_spare(_LESSER, sort),
        elastic=("Model", ""),
    )
