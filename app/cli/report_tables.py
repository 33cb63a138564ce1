"""Reports as tables."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from buddyledger.app.cli.fitting import print_fitted
from buddyledger.app.cli.tables import Cell, say
from buddyledger.internal.text import Figure, amount, count, counted, percent, symbol_of, text
from buddyledger.reports.calls import Call
from buddyledger.reports.labels import Labels
from buddyledger.reports.payment import Amount, Payment, credit_amounts
from buddyledger.reports.query.grouping import G, Totals
from buddyledger.reports.query.rows import Group
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.query.units import money
from buddyledger.reports.speed import Speed
from buddyledger.reports.usage import Usage

R = TypeVar("R")
Columns = dict[str, Callable[[R], Cell]]  # By their titles.
# What a row of sessions or calls can do without, least needed first, and how each is sorted by.
_DETAILS = (
    {"1st ms": "first_token", "Tok/s": "output_tokens_per", "Think": "reasoning", "Saved": "saved"},
    {"Uncached": "uncached", "Cache rd": "cache_read", "Cache wr": "cache_write"},
    {"Output": "output", "Timed": "timed"},
)
AMOUNT_TITLES: dict[Amount, str] = {
    "credits": "Credits",
    "bill": "Bill",
    "list_price": "List price",
    "cost": "Cost",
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

    hit: Columns[Usage | Call] = {"Hit": lambda row: percent(row.cache_hit_rate)}
    if unit == "tokens":
        return {
            "Uncached": lambda row: count(row.uncached_tokens),
            "Cache rd": lambda row: count(row.cache_read_tokens),
            "Cache wr": lambda row: count(row.cache_write_tokens),
            "Output": lambda row: count(row.output_tokens),
            "Total": lambda row: count(row.total_tokens),
            **hit,
            **amounts(*paid.amounts),
        }
    if unit == "credits":
        credits = amounts(*credit_amounts(preferences))
        return {"Tokens": lambda row: count(row.total_tokens), **hit, **credits}
    total = "Total" if paid.estimate == "cost" else AMOUNT_TITLES[paid.estimate]
    return {
        **(amounts("bill") if "bill" in paid.amounts else {}),
        "Uncached": lambda row: priced(row.uncached_points),
        "Cache rd": lambda row: priced(row.cache_read_points),
        "Cache wr": lambda row: priced(row.cache_write_points),
        "Output": lambda row: priced(row.output_points),
        total: lambda row: priced(row.cost_points),
        "Saved": lambda row: priced(row.saved_points),
        **hit,
    }


def _details(sort: str | None) -> list[list[str]]:
    typed = (sort or "").lower().replace("-", "_")
    return [[t for t, name in group.items() if not typed.startswith(name)] for group in _DETAILS]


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
            columns["Start"] = start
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
    total = ["Total", *[""] * (len(names) - 1), *(c(totals.total) for c in columns.values())]
    has_ids = "session" in by or "turn" in by
    exact = print_fitted(
        [[*names, *columns], *([cell(row) for cell in cells] for row in totals.rows), total],
        names=len(names),
        has_total=True,
        spare=_details(sort) if has_ids else (),
        elastic=("Project", "Model") if has_ids else (),
    )
    if totals.groups > len(totals.rows):
        more = counted(totals.groups - len(totals.rows), "more row")
        say(f"The total includes {more}. See --limit and --since.", dim=True)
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
    columns: Columns[Usage] = {"Calls": lambda row: count(row.calls)}
    columns |= _unit_columns(unit, paid, preferences)
    if not print_totals(totals, by, columns, labels, sort) and unit == "tokens":
        _print_exact(totals.total)


def _print_exact(total: Usage) -> None:
    say(
        f"Exactly {count(total.total_tokens).full} tokens: "
        f"{count(total.uncached_tokens).full} uncached, "
        f"{count(total.cache_read_tokens).full} cache read, "
        f"{count(total.cache_write_tokens).full} cache write, "
        f"{count(total.output_tokens).full} output."
    )


def print_speed(totals: Totals[Speed], by: Sequence[str], labels: Labels) -> None:
    columns: Columns[Speed] = {
        "Calls": lambda row: count(row.calls),
        "Timed": lambda row: count(row.timed_calls),
        "Errors": lambda row: count(row.errors),
        "First ms": lambda row: count(row.first_token_ms_median),
        "p95 ms": lambda row: count(row.first_token_ms_p95),
        "Tokens/s": lambda row: count(row.tokens_per_second_median),
        "p95 /s": lambda row: count(row.tokens_per_second_p95),
    }
    print_totals(totals, by, columns, labels)
    say("Time to the first token and output tokens per second: median and p95.", dim=True)
    if total := totals.total.calls - totals.total.timed_calls:
        say(f"No source timed {counted(total, 'call')}.", dim=True)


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
        if (unit, title) == ("tokens", "Output"):
            columns["Think"] = lambda call: count(call.reasoning_tokens)
    columns["1st ms"] = lambda call: count(call.first_token_ms)
    columns["Tok/s"] = lambda call: count(call.output_tokens_per_second)

    def kind(call: Call) -> str:
        marks = (call.purpose, call.status, call.grain, "partial" if call.partial else None)
        return " ".join(m for m in marks if m and m not in ("main", "ok", "call"))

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
        [["Time", "Call", "Model", "", *columns], *rows],
        names=4,
        has_total=False,
        spare=_details(sort),
        elastic=("Model", ""),
    )
