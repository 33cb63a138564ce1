"""Reports as tables, with the notes that say what a total leaves out."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from buddyledger.app.cli.fitting import print_fitted
from buddyledger.app.cli.tables import Cell, say
from buddyledger.app.config.settings import PRODUCTS
from buddyledger.internal.text import Figure, amount, count, counted, percent, symbol_of, text
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.totals import Row, Totals, money

Columns = dict[str, Callable[[Row], Cell]]
_LEFT_OUT = {
    "unpaired": ("generation", "which only a trace file has. See `buddyledger coverage`"),
    "warm_up": ("warm-up", "which are not known to be billed"),
}
_MOST_PRODUCTS = 8
_INPUT_PARTS = {"Uncached": "uncached", "Cache rd": "cache_read", "Cache wr": "cache_write"}
_PARTS = _INPUT_PARTS | {"Output": "output"}
# What a row of sessions or calls can do without, least needed first, and how each is sorted by.
_DETAILS = (
    {"1st ms": "first_token", "Tok/s": "output_tokens_per", "Think": "reasoning", "Saved": "saved"},
    _INPUT_PARTS,
    {"Output": "output", "Timed": "timed"},
)


def currency_symbol(preferences: Preferences) -> str:
    return symbol_of(preferences.currency)


def as_money(value: float | None, preferences: Preferences) -> Figure:
    return amount(value, currency_symbol(preferences))


def counts_of(name: str) -> Callable[[Row], Cell]:
    return lambda row: count(row[name])


def _unit_columns(unit: str, preferences: Preferences, rows: Sequence[Row]) -> Columns:
    def priced(name: str) -> Callable[[Row], Cell]:
        if unit == "points":
            return counts_of(name)
        return lambda row: as_money(money(row[name], preferences), preferences)

    hit: Columns = {"Hit": lambda row: percent(row["cache_hit_rate"])}
    credits: Columns = {"Credits": lambda row: amount(row["credits"])}
    if unit == "tokens":
        parts = {title: counts_of(f"{part}_tokens") for title, part in _PARTS.items()}
        return (
            parts
            | {"Total": counts_of("total_tokens")}
            | hit
            | (credits if any(row["credits"] is not None for row in rows) else {})
            | {"Cost": priced("cost_points")}
        )
    if unit == "credits":
        if preferences.credit_price:
            symbol = symbol_of(preferences.credits_currency)
            credits["Bill"] = lambda row: amount(row["credits_cost"], symbol)
        return {"Tokens": counts_of("total_tokens")} | hit | credits
    parts = {title: priced(f"{part}_points") for title, part in _PARTS.items()}
    return parts | {"Total": priced("cost_points"), "Saved": priced("saved_points")} | hit


def _details(sort: str | None) -> list[list[str]]:
    typed = (sort or "").lower().replace("-", "_")
    return [[t for t, name in group.items() if not typed.startswith(name)] for group in _DETAILS]


def _moment(local_time: str) -> str:
    return local_time.removeprefix(f"{datetime.now(UTC).year}-")


def _name_columns(by: Sequence[str], labels: Row) -> Columns:
    def name(dimension: str) -> Callable[[Row], Cell]:
        short = labels["short"] if dimension in ("session", "turn") else {}
        return lambda row: text(short.get(row[dimension], row[dimension]))

    def about(row: Row, detail: str) -> str:
        return text(labels["sessions"].get(row["session"], {}).get(detail))

    columns: Columns = {}
    for dimension in by:
        columns[dimension.capitalize()] = name(dimension)
        if dimension == "session" and labels["sessions"]:
            columns["Start"] = lambda row: _moment(about(row, "start"))
            if "project" not in by:
                columns["Project"] = lambda row: about(row, "project")
    return columns


def print_totals(
    totals: Totals, by: Sequence[str], columns: Columns, labels: Row, sort: str | None = None
) -> bool:
    """`labels` is from `labels_of`. Returns whether every figure is shown in full."""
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
    totals: Totals,
    by: Sequence[str],
    unit: str,
    preferences: Preferences,
    labels: Row,
    sort: str | None,
) -> None:
    columns = {"Calls": counts_of("calls")} | _unit_columns(unit, preferences, [totals.total])
    if not print_totals(totals, by, columns, labels, sort) and unit == "tokens":
        _print_exact(totals.total)


def _print_exact(total: Row) -> None:
    names = {"uncached": "uncached", "cache_read": "cache read", "cache_write": "cache write"}
    parts = [f"{count(total[f'{n}_tokens']).full} {title}" for n, title in names.items()]
    say(
        f"Exactly {count(total['total_tokens']).full} tokens: {', '.join(parts)}, "
        f"{count(total['output_tokens']).full} output."
    )


def print_speed(totals: Totals, by: Sequence[str], labels: Row) -> None:
    names = {"Calls": "calls", "Timed": "timed_calls", "Errors": "errors"}
    names |= {"First ms": "first_token_ms_median", "p95 ms": "first_token_ms_p95"}
    names |= {"Tokens/s": "tokens_per_second_median", "p95 /s": "tokens_per_second_p95"}
    print_totals(totals, by, {title: counts_of(name) for title, name in names.items()}, labels)
    say("Time to the first token and output tokens per second: median and p95.", dim=True)
    if total := totals.total["calls"] - totals.total["timed_calls"]:
        say(f"No source timed {counted(total, 'call')}.", dim=True)


def print_calls(
    calls: Sequence[Row], unit: str, preferences: Preferences, labels: Row, sort: str | None = None
) -> None:
    columns = _unit_columns(unit, preferences, calls)
    if unit == "tokens":
        head = dict(list(columns.items())[: len(_PARTS)])
        columns = head | {"Think": counts_of("reasoning_tokens")} | columns
    columns |= {
        "1st ms": counts_of("first_token_ms"),
        "Tok/s": counts_of("output_tokens_per_second"),
    }

    def kind(call: Row) -> str:
        marks = (
            call["purpose"],
            call["status"],
            call["grain"],
            "partial" if call["partial"] else None,
        )
        return " ".join(m for m in marks if m not in (None, "main", "ok", "call"))

    rows = (
        [
            _moment(call["local_time"]),
            labels["short"][call["call_id"]],
            text(call["model"]),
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


def print_notes(total: Row, unpriced: list[Row], unit: str, preferences: Preferences) -> None:
    notes = []
    if unit == "points":
        notes.append("Points are the list-price estimate: 1 USD is 1,000,000 points.")
    elif unit != "credits" and total["cost_points"] is not None:
        saved = money(total["saved_points"], preferences) or 0
        bill = (
            "not a subscription's bill"
            if total["credits"] is None
            else "apart from credits and subscriptions"
        )
        verb = "saved" if saved >= 0 else "added"
        notes.append(
            f"Cost is a list-price estimate, {bill}."
            + (f" The cache {verb} {as_money(abs(saved), preferences).full}." if saved else "")
        )
        if preferences.currency != preferences.credits_currency:
            notes.append("It is in USD, because currency_rate is not set.")
    if number := total["calls_without_counts"]:
        notes.append(f"Not in the total: {counted(number, 'call')} without counts.")
    if (number := total["partial_calls"]) and unit != "credits":
        notes.append(
            f"In the total as far as known: {counted(number, 'partial call')}, "
            "whose output or input was never reported."
        )
    if (number := total["unsplit_input_tokens"]) and unit != "credits":
        notes.append(
            f"No cache split for {number:,} input tokens: in the total, priced as uncached."
        )
    if unpriced and unit != "credits":
        models = ", ".join(
            text(row["model"] or "no model named") + (" with audio" if "parts" in row else "")
            for row in unpriced[:10]
        )
        notes.append(
            f"Not in the cost: {counted(total['calls_without_price'], 'call')} without a price "
            f"({models}{', ...' if unpriced[10:] else ''}). See `buddyledger doctor`."
        )
    for note in notes:
        say(note, dim=True)


def print_products(rows: Sequence[Row]) -> None:
    """Says what a total is made of, if it is of several products."""
    if len(rows) > 1:
        shown, rest = rows[:_MOST_PRODUCTS], rows[_MOST_PRODUCTS:]
        parts = [f"{_title(row['product'])} {count(row['total_tokens']).short}" for row in shown]
        parts += [f"and {len(rest):,} more"] if rest else []
        say(f"Tokens by product: {', '.join(parts)}. See --by product.")


def _title(product: str) -> str:
    return PRODUCTS[product].title if product in PRODUCTS else text(product)


def print_left_out(rows: Sequence[Row]) -> None:
    for row in rows:
        noun, reason = _LEFT_OUT[row["reason"]]
        records = counted(row["records"], f"{_title(row['product'])} {noun}")
        say(f"Not in the total: {records} with {row['tokens'] or 0:,} tokens, {reason}.", dim=True)
