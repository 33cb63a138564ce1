"""The notes below a report's table: its products, and its caveats in full sentences."""

from collections.abc import Iterator, Sequence

from buddyledger.app.cli.report_tables import as_money
from buddyledger.app.cli.tables import say
from buddyledger.app.config.settings import PRODUCTS
from buddyledger.internal.i18n import N_, _, ngettext
from buddyledger.internal.text import amount, count, joined, text
from buddyledger.reports import caveats
from buddyledger.reports.footnotes import LeftOut, ProductTotal, UnpricedModel
from buddyledger.reports.query.selection import Preferences

NO_CURRENCY_RATE = N_("It is in USD, because currency_rate is not set.")
_MOST_PRODUCTS = 8
_MOST_MODELS = 10


def print_products(rows: Sequence[ProductTotal]) -> None:
    """Says what a total is made of, if it is of several products."""
    if len(rows) > 1:
        shown, rest = rows[:_MOST_PRODUCTS], rows[_MOST_PRODUCTS:]
        parts = [f"{product_title(row.product)} {count(row.total_tokens).short}" for row in shown]
        parts += [_("and {n:,} more").format(n=len(rest))] if rest else []
        products = _(", ").join(parts)
        say(_("Tokens by product: {products}. See --by product.").format(products=products))


def print_caveats(found: Sequence[caveats.Caveat], unit: str, preferences: Preferences) -> None:
    for caveat in found:
        for sentence in _sentences(caveat, unit, preferences):
            say(sentence, dim=not isinstance(caveat, caveats.SkippedRecords))


def _sentences(caveat: caveats.Caveat, unit: str, preferences: Preferences) -> Iterator[str]:
    match caveat:
        case caveats.ListPrice() if unit == "points":
            yield _("Points are the list-price estimate: 1 USD is 1,000,000 points.")
        case caveats.ListPrice():
            yield _list_price(caveat, preferences)
        case caveats.NoCurrencyRate():
            yield _(NO_CURRENCY_RATE)
        case caveats.WithoutCounts(calls):
            yield ngettext(
                "Not in the total: {n:,} call without counts.",
                "Not in the total: {n:,} calls without counts.",
                calls,
            ).format(n=calls)
        case caveats.PartialCalls(calls):
            yield (
                ngettext(
                    "In the total as far as known: {n:,} partial call, whose output or input "
                    "was never reported.",
                    "In the total as far as known: {n:,} partial calls, whose output or input "
                    "was never reported.",
                    calls,
                ).format(n=calls)
            )
        case caveats.UnsplitInput(tokens):
            yield _(
                "No cache split for {tokens:,} input tokens: in the total, priced as uncached."
            ).format(tokens=tokens)
        case caveats.WithoutPrice():
            yield _without_price(caveat)
        case caveats.WithoutCredits():
            yield _without_credits(caveat)
        case caveats.UncountedRecords(groups):
            yield from map(_left_out, groups)
        case caveats.SkippedRecords(number):
            yield ngettext(
                "Skipped while reading: {n:,} record. See `buddyledger doctor`.",
                "Skipped while reading: {n:,} records. See `buddyledger doctor`.",
                number,
            ).format(n=number)
        case _:
            raise AssertionError(f"A report has no words for {caveat}.")


def _list_price(caveat: caveats.ListPrice, preferences: Preferences) -> str:
    if caveat.beside_credits:
        sentence = _("The list price is an estimate at the providers' API prices, and is no bill.")
        if caveat.other_cost is None:
            return joined(sentence, _("Credits are what is billed."))
        cost = as_money(caveat.other_cost, preferences).full
        return joined(
            sentence,
            ngettext(
                "{cost} of it is for the {n:,} call not billed in credits.",
                "{cost} of it is for the {n:,} calls not billed in credits.",
                caveat.other_calls,
            ).format(cost=cost, n=caveat.other_calls),
        )
    sentence = _("Cost is a list-price estimate, not a subscription's bill.")
    if not caveat.saved:
        return sentence
    effect = _("The cache saved {money}.") if caveat.saved > 0 else _("The cache added {money}.")
    return joined(sentence, effect.format(money=as_money(abs(caveat.saved), preferences).full))


def _without_price(caveat: caveats.WithoutPrice) -> str:
    names = list(map(_unpriced, caveat.models[:_MOST_MODELS]))
    models = _(", ").join(names + ["..."] * (len(caveat.models) > _MOST_MODELS))
    return ngettext(
        "Not in the cost: {n:,} call without a price ({models}). See `buddyledger doctor`.",
        "Not in the cost: {n:,} calls without a price ({models}). See `buddyledger doctor`.",
        caveat.calls,
    ).format(n=caveat.calls, models=models)


def _unpriced(row: UnpricedModel) -> str:
    model = text(row.model or _("no model named"))
    if row.tier:
        model = _("{model} in the tier {tier}").format(model=model, tier=text(row.tier))
    if row.region:
        model = _("{model} in the region {region}").format(model=model, region=text(row.region))
    if row.web_searches:
        model = _("{model} with web searches").format(model=model)
    return _("{model} with audio").format(model=model) if row.parts else model


def _without_credits(caveat: caveats.WithoutCredits) -> str:
    if caveat.reported is None:
        sentence = ngettext(
            "Credits are unknown: {n:,} call reported none.",
            "Credits are unknown: {n:,} calls reported none.",
            caveat.calls,
        ).format(n=caveat.calls)
    else:
        sentence = ngettext(
            "Credits are at least {reported}: {n:,} call reported none.",
            "Credits are at least {reported}: {n:,} calls reported none.",
            caveat.calls,
        ).format(reported=amount(caveat.reported).full, n=caveat.calls)
    if caveat.estimated is None:
        return sentence
    if caveat.estimated_calls == caveat.calls:
        more = _("At each model's credits per token, that would add an estimated {credits}.")
    else:
        more = _(
            "At each model's credits per token, {n:,} of them would add an estimated {credits}."
        )
    return joined(
        sentence, more.format(n=caveat.estimated_calls, credits=amount(caveat.estimated).full)
    )


def _left_out(group: LeftOut) -> str:
    product, tokens = product_title(group.product), group.tokens or 0
    if group.reason == "warm_up":
        sentence = ngettext(
            "Not in the total: {n:,} {product} warm-up with {tokens:,} tokens, which are not known "
            "to be billed.",
            "Not in the total: {n:,} {product} warm-ups with {tokens:,} tokens, which are not "
            "known to be billed.",
            group.records,
        )
    else:
        sentence = ngettext(
            "Not in the total: {n:,} {product} generation with {tokens:,} tokens, which only a "
            "trace file has. See `buddyledger coverage`.",
            "Not in the total: {n:,} {product} generations with {tokens:,} tokens, which only a "
            "trace file has. See `buddyledger coverage`.",
            group.records,
        )
    return sentence.format(n=group.records, product=product, tokens=tokens)


def product_title(product: str | None) -> str:
    return PRODUCTS[product].title if product in PRODUCTS else text(product)
