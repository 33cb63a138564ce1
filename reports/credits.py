"""Credits as reported, and apart from them an estimate for the billed calls that report none."""

from datetime import timedelta

from msgspec.structs import replace

from buddyledger.reports.selection import Preferences, Selection
from buddyledger.reports.totals import KNOWN_TOKENS, Row, fetch
from buddyledger.store.engine import Connection, literals

# A model's credits per token are those of the range, and of this long before it.
_RATE_DAYS = 30


def credits_of(db: Connection, selection: Selection) -> Row:
    """`reported` and `estimated` are None where no call has any.

    With `unreported_calls`, the bill is at least `reported`. `unestimated_calls` are those among
    them that have no counts, or whose model never reported credits.
    """
    everything = credits_by(db, selection, ["true"], "NULL")
    return everything[None][0] if everything else _added_up([], {})


def credits_by(
    db: Connection, selection: Selection, conditions: list[str], key: str
) -> dict[str | None, list[Row]]:
    """`credits_of` for each value of the key and each condition, all at the same rates."""
    unreported = unreported_sql(selection.preferences)
    groups = fetch(
        db,
        f"""SELECT {key} AS owner, [{", ".join(conditions)}] AS within, model,
            sum(credits) AS reported,
            count(*) FILTER ({unreported}) AS calls,
            count({KNOWN_TOKENS}) FILTER ({unreported}) AS calls_with_counts,
            sum({KNOWN_TOKENS}) FILTER ({unreported}) AS tokens
        FROM calls WHERE {selection.where()} GROUP BY ALL ORDER BY ALL""",
    )
    wanted = {group["model"] for group in groups if group["tokens"] and group["model"]}
    rates = _credits_per_token(db, selection, wanted) if wanted else {}
    owned: dict[str | None, list[Row]] = {}
    for group in groups:
        owned.setdefault(group["owner"], []).append(group)
    return {
        owner: [
            _added_up([g for g in own if g["within"][n]], rates) for n in range(len(conditions))
        ]
        for owner, own in owned.items()
    }


def unreported_sql(preferences: Preferences) -> str:
    """Whether a call was billed in credits and reported none."""
    products = literals(preferences.credit_products) or "NULL"
    # Neither a request that failed without counts nor a turn with nothing left is one more bill.
    return f"""credits IS NULL AND product IN ({products})
        AND coalesce({KNOWN_TOKENS} > 0, status != 'error')"""


def _credits_per_token(db: Connection, selection: Selection, models: set[str]) -> dict[str, float]:
    """A trace file names only what was asked for, such as `auto`. That has a rate too."""
    since = selection.since
    since = since - timedelta(_RATE_DAYS) if since and since.year > 1 else None
    names = literals(sorted(models))
    rows = fetch(
        db,
        f"""SELECT model, requested_model, sum(credits) AS credits, sum(total_tokens) AS tokens
        FROM calls WHERE {replace(selection, since=since, filters={}).where()}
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
    rated = [group for group in groups if group["tokens"] and group["model"] in rates]
    estimated = sum(group["tokens"] * rates[group["model"]] for group in rated)
    calls = sum(group["calls"] for group in groups)
    return {
        "reported": round(sum(reported), 6) if reported else None,
        "estimated": round(estimated, 6) if rated else None,
        "unreported_calls": calls,
        "unestimated_calls": calls - sum(group["calls_with_counts"] for group in rated),
    }
