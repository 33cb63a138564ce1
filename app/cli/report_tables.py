"""Reports as tables, with the notes that say what a total leaves out."""

from collections.abc import Callable, Sequence

from buddyledger.app.cli import tables
from buddyledger.app.cli.tables import Cell, amount, count, counted, percent, say, text
from buddyledger.app.settings import PRODUCTS
from buddyledger.reports.selection import Preferences
from buddyledger.reports.totals import Row, Totals, money

Columns = dict[str, Callable[[Row], Cell]]
_LEFT_OUT = {
    "unpaired": ("generation", "which only a trace file has. See `buddyledger coverage`"),
    "warm_up": ("warm-up", "which are not known to be billed"),
}
_MOST_PRODUCTS = 8
_SYMBOLS = {"USD": "$", "CNY": "¥"}
_PARTS = {"Uncached": "uncached", "Cache rd": "cache_read", "Cache wr": "cache_write"}
_PARTS["Output"] = "output"


def currency_symbol(preferences: Preferences) -> str:
    return _SYMBOLS.get(preferences.currency, preferences.currency)


def as_money(value: float | None, preferences: Preferences) -> tables.Figure:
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
            credits["Bill"] = lambda row: as_money(row["credits_cost"], preferences)
        return {"Tokens": counts_of("total_tokens")} | hit | credits
    parts = {title: priced(f"{part}_points") for title, part in _PARTS.items()}
    return parts | {"Total": priced("cost_points"), "Saved": priced("saved_points")} | hit


def print_totals(totals: Totals, by: Sequence[str], columns: Columns) -> bool:
    exact = tables.print_table(
        [*(name.capitalize() for name in by), *columns],
        [[*(text(row[n]) for n in by), *(c(row) for c in columns.values())] for row in totals.rows],
        names=len(by),
        total=["Total", *[""] * (len(by) - 1), *(c(totals.total) for c in columns.values())],
    )
    if totals.groups > len(totals.rows):
        say(
            f"The total includes {counted(totals.groups - len(totals.rows), 'more row')}.", dim=True
        )
    return exact


def print_usage(totals: Totals, by: Sequence[str], unit: str, preferences: Preferences) -> None:
    columns = {"Calls": counts_of("calls")} | _unit_columns(unit, preferences, [totals.total])
    if not print_totals(totals, by, columns) and unit == "tokens":
        _print_exact(totals.total)


def _print_exact(total: Row) -> None:
    names = {"uncached": "uncached", "cache_read": "cache read", "cache_write": "cache write"}
    parts = [f"{count(total[f'{n}_tokens']).full} {title}" for n, title in names.items()]
    say(
        f"Exactly {count(total['total_tokens']).full} tokens: {', '.join(parts)}, "
        f"{count(total['output_tokens']).full} output."
    )


def print_speed(totals: Totals, by: Sequence[str]) -> None:
    names = {"Calls": "calls", "Timed": "timed_calls", "Errors": "errors"}
    names |= {"First ms": "first_token_ms_median", "p95 ms": "first_token_ms_p95"}
    names |= {"Tokens/s": "tokens_per_second_median", "p95 /s": "tokens_per_second_p95"}
    print_totals(totals, by, {title: counts_of(name) for title, name in names.items()})
    say("Time to the first token and output tokens per second: median and p95.", dim=True)
    if total := totals.total["calls"] - totals.total["timed_calls"]:
        say(f"No source timed {counted(total, 'call')}.", dim=True)


def print_calls(calls: Sequence[Row], unit: str, preferences: Preferences) -> None:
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

    tables.print_table(
        ["Time", "Call", "Model", "", *columns],
        [
            [call["local_time"], call["call_id"][:10], text(call["model"]), kind(call)]
            + [cell(call) for cell in columns.values()]
            for call in calls
        ],
        names=4,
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
