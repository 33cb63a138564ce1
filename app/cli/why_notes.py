"""What closes the screen of `why`, in one paragraph. A report has the same notes at length."""

from buddyledger.internal.text import amount, counted
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.totals import Row


def notes(found: Row, preferences: Preferences) -> list[str]:
    unit, sentences = found["unit"], []
    if unit in ("money", "points"):
        sentences.append("Cost is at list prices, and is no bill.")
    if unit == "money" and preferences.currency != preferences.credits_currency:
        sentences.append("It is in USD, because currency_rate is not set.")
    missing = _without_credits(found, preferences) if unit == "credits" else _without_tokens(found)
    if missing:
        sentences.append(f"Not in the total: {'; '.join(missing)}.")
    return sentences


def _without_credits(found: Row, preferences: Preferences) -> list[str]:
    credits, billed = found["credits"], preferences.credit_products
    missing = []
    if number := credits["unreported_calls"]:
        phrase = f"{counted(number, 'call')} that reported no credits"
        if credits["estimated"] is not None:
            rest = credits["unestimated_calls"]
            which = f" for {number - rest:,} of them" if rest else ""
            phrase += f" (~{amount(credits['estimated']).full}{which})"
        missing.append(phrase)
    if others := sum(row["calls"] for row in found["products"] if row["product"] not in billed):
        missing.append(f"{counted(others, 'call')} not billed in credits (see --unit money)")
    return missing + _uncounted(found)


def _without_tokens(found: Row) -> list[str]:
    total = found["total"]
    unpriced = 0 if found["unit"] == "tokens" else total["calls_without_price"]
    kinds = (
        (total["calls_without_counts"], "{} without counts"),
        (total["partial_calls"], "the unreported part of {}"),
        (unpriced, "{} without a price (see `buddyledger doctor`)"),
    )
    return [words.format(counted(n, "call")) for n, words in kinds if n] + _uncounted(found)


def _uncounted(found: Row) -> list[str]:
    records = sum(row["records"] for row in found["left_out"])
    return [f"{counted(records, 'record')} not known to be billed"] if records else []
