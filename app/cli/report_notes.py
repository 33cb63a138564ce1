"""The notes below a report's table: its products, and its caveats in full sentences."""

from collections.abc import Iterator, Sequence

from buddyledger.app.cli.report_tables import as_money
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import PRODUCTS
from buddyledger.internal.text import amount, count, counted, text
from buddyledger.reports import caveats
from buddyledger.reports.footnotes import ProductTotal
from buddyledger.reports.query.selection import Preferences

NO_CURRENCY_RATE = "It is in USD, because currency_rate is not set."
_LEFT_OUT = {
    "unpaired": ("generation", "which only a trace file has. See `buddyledger coverage`"),
    "warm_up": ("warm-up", "which are not known to be billed"),
}
_MOST_PRODUCTS = 8
_MOST_MODELS = 10


def print_products(rows: Sequence[ProductTotal]) -> None:
    """Says what a total is made of, if it is of several products."""
    if len(rows) > 1:
        shown, rest = rows[:_MOST_PRODUCTS], rows[_MOST_PRODUCTS:]
        parts = [f"{_title(row.product)} {count(row.total_tokens).short}" for row in shown]
        parts += [f"and {len(rest):,} more"] if rest else []
        say(f"Tokens by product: {', '.join(parts)}. See --by product.")


def print_caveats(found: Sequence[caveats.Caveat], unit: str, preferences: Preferences) -> None:
    for caveat in found:
        for sentence in _sentences(caveat, unit, preferences):
            say(sentence, dim=not isinstance(caveat, caveats.SkippedRecords))


def _sentences(caveat: caveats.Caveat, unit: str, preferences: Preferences) -> Iterator[str]:
    match caveat:
        case caveats.ListPrice() if unit == "points":
            yield "Points are the list-price estimate: 1 USD is 1,000,000 points."
        case caveats.ListPrice():
            yield _list_price(caveat, preferences)
        case caveats.NoCurrencyRate():
            yield NO_CURRENCY_RATE
        case caveats.WithoutCounts(calls):
            yield f"Not in the total: {counted(calls, 'call')} without counts."
        case caveats.PartialCalls(calls):
            yield (
                f"In the total as far as known: {counted(calls, 'partial call')}, "
                "whose output or input was never reported."
            )
        case caveats.UnsplitInput(tokens):
            yield f"No cache split for {tokens:,} input tokens: in the total, priced as uncached."
        case caveats.WithoutPrice():
            yield _without_price(caveat)
        case caveats.WithoutCredits():
            yield _without_credits(caveat)
        case caveats.UncountedRecords(groups):
            for group in groups:
                noun, reason = _LEFT_OUT[group.reason]
                records = counted(group.records, f"{_title(group.product)} {noun}")
                yield f"Not in the total: {records} with {group.tokens or 0:,} tokens, {reason}."
        case caveats.SkippedRecords(number):
            yield f"Skipped while reading: {counted(number, 'record')}. See `buddyledger doctor`."
        case _:
            raise AssertionError(f"A report has no words for {caveat}.")


def _list_price(caveat: caveats.ListPrice, preferences: Preferences) -> str:
    if caveat.beside_credits:
        sentence = "The list price is an estimate at the providers' API prices, and is no bill."
        if caveat.other_cost is None:
            return f"{sentence} Credits are what is billed."
        others, cost = counted(caveat.other_calls, "call"), as_money(caveat.other_cost, preferences)
        return f"{sentence} {cost.full} of it is for the {others} not billed in credits."
    sentence = "Cost is a list-price estimate, not a subscription's bill."
    if not caveat.saved:
        return sentence
    verb = "saved" if caveat.saved > 0 else "added"
    return f"{sentence} The cache {verb} {as_money(abs(caveat.saved), preferences).full}."


def _without_price(caveat: caveats.WithoutPrice) -> str:
    models = [
        text(row.model or "no model named") + (" with audio" if row.parts else "")
        for row in caveat.models[:_MOST_MODELS]
    ]
    models += ["..."] if caveat.models[_MOST_MODELS:] else []
    return (
        f"Not in the cost: {counted(caveat.calls, 'call')} without a price "
        f"({', '.join(models)}). See `buddyledger doctor`."
    )


def _without_credits(caveat: caveats.WithoutCredits) -> str:
    known = "unknown" if caveat.reported is None else f"at least {amount(caveat.reported).full}"
    sentence = f"Credits are {known}: {counted(caveat.calls, 'call')} reported none."
    if caveat.estimated is None:
        return sentence
    some = caveat.estimated_calls
    which = "that" if some == caveat.calls else f"{some:,} of them"
    return (
        f"{sentence} At each model's credits per token, {which} would add an estimated "
        f"{amount(caveat.estimated).full}."
    )


def _title(product: str | None) -> str:
    return PRODUCTS[product].title if product in PRODUCTS else text(product)
