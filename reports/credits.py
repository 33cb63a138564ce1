"""Credits as reported, and apart from them an estimate for the billed calls that report none."""

from datetime import timedelta
from math import fsum

from msgspec.structs import replace

from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.totals import KNOWN_TOKENS, Row, count_where, fetch_within, unreported_sql
from buddyledger.store.engine import Connection, literals

# A model's credits per token are those of the range, and of this long before it.
_RATE_DAYS = 30


def credit_measures(preferences: Preferences) -> dict[str, str]:
    """What the estimate needs to know of the calls of each model."""
    unreported = unreported_sql(preferences.credit_products)
    return {
        "reported": "sum(credits)",
        "unreported_calls": count_where(unreported),
        "estimable_calls": count_where(f"{unreported} AND {KNOWN_TOKENS} IS NOT NULL"),
        "unreported_tokens": f"sum(CASE WHEN {unreported} THEN {KNOWN_TOKENS} END)",
    }


def credits_among(db: Connection, selection: Selection, groups: list[Row]) -> Row:
    """From rows with a `model` and the `credit_measures`.

    `reported` and `estimated` are None where no call has any. With `unreported_calls`, the bill is
    at least `reported`. `unestimated_calls` are those among them that have no counts, or whose
    model never reported credits.
    """
    return _added_up(groups, _credits_per_token(db, selection, groups))


def credits_by(
    db: Connection, selection: Selection, conditions: list[str], key: str
) -> dict[str | None, list[Row]]:
    """`credits_among` for each value of the key and each condition, all at the same rates."""
    measures = credit_measures(selection.preferences)
    groups = fetch_within(
        db,
        selection,
        f"""SELECT {key} AS owner, [{", ".join(conditions)}] AS within, model,
            {", ".join(f"{formula} AS {name}" for name, formula in measures.items())}
        FROM calls WHERE {selection.where()} GROUP BY ALL""",
    )
    rates = _credits_per_token(db, selection, groups)
    owned: dict[str | None, list[Row]] = {}
    for group in groups:
        owned.setdefault(group["owner"], []).append(group)
    return {
        owner: [
            _added_up([g for g in own if g["within"][n]], rates) for n in range(len(conditions))
        ]
        for owner, own in owned.items()
    }


def _credits_per_token(db: Connection, selection: Selection, groups: list[Row]) -> dict[str, float]:
    """A trace file names only what was asked for, such as `auto`. That has a rate too."""
    models = {group["model"] for group in groups if group["unreported_tokens"] and group["model"]}
    if not models:
        return {}
    since = selection.since
    since = since - timedelta(_RATE_DAYS) if since and since.year > 1 else None
    names = literals(sorted(models))
    wider = replace(selection, since=since, filters={})
    rows = fetch_within(
        db,
        wider,
        f"""SELECT model, requested_model, sum(credits) AS credits, sum(total_tokens) AS tokens
        FROM calls WHERE {wider.where()}
            AND credits IS NOT NULL AND total_tokens > 0
            AND (model IN ({names}) OR requested_model IN ({names}))
        GROUP BY ALL ORDER BY ALL""",
    )
    rates = {}
    for model in models:
        own = [row for row in rows if row["model"] == model]
        if own := own or [row for row in rows if row["requested_model"] == model]:
            rates[model] = sum(row["credits"] for row in own) / sum(row["tokens"] for row in own)
    return rates


def _added_up(groups: list[Row], rates: dict[str, float]) -> Row:
    reported = [group["reported"] for group in groups if group["reported"] is not None]
    rated = [group for group in groups if group["unreported_tokens"] and group["model"] in rates]
    estimated = fsum(group["unreported_tokens"] * rates[group["model"]] for group in rated)
    calls = sum(group["unreported_calls"] for group in groups)
    return {
        "reported": round(fsum(reported), 6) if reported else None,
        "estimated": round(estimated, 6) if rated else None,
        "unreported_calls": calls,
        "unestimated_calls": calls - sum(group["estimable_calls"] for group in rated),
    }
