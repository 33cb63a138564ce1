"""What a report says beside its totals. All but `left_out` come from one pass over the calls."""

from collections import defaultdict

from buddyledger.reports.credits import credit_measures, credits_among
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.totals import (
    KNOWN_TOKENS,
    UNPRICED,
    USAGE,
    Row,
    fetch_within,
    groups_sql,
)
from buddyledger.store.engine import Connection

_AUDIO = ("input_audio", "output_audio")
_MEASURES = {
    **{name: USAGE[name] for name in ("calls", "total_tokens", "calls_without_price")},
    **{part: f"max(CASE WHEN {UNPRICED} THEN {part}_tokens END)" for part in _AUDIO},
}


def footnotes(db: Connection, selection: Selection) -> Row:
    """An unpriced model with audio also has `parts`: which of its audio needs a price."""
    measures = _MEASURES | credit_measures(selection.preferences)
    groups = fetch_within(db, selection, groups_sql(selection, ["product", "model"], measures))
    return {
        "unpriced_models": _unpriced_models(groups),
        "products": _products(groups),
        "credits": credits_among(db, selection, groups),
    }


def left_out(db: Connection, selection: Selection) -> list[Row]:
    """What stays out of the totals although it may have been billed, by product and reason."""
    return fetch_within(
        db,
        selection,
        f"""SELECT product, left_out AS reason, count(*) AS records, sum({KNOWN_TOKENS}) AS tokens
        FROM uncounted WHERE {selection.where()} AND left_out IN ('unpaired', 'warm_up')
        GROUP BY ALL ORDER BY ALL""",
    )


def _by(name: str, groups: list[Row]) -> dict[str | None, list[Row]]:
    found: dict[str | None, list[Row]] = defaultdict(list)
    for group in sorted(groups, key=lambda group: (group[name] is None, group[name])):
        found[group[name]].append(group)
    return found


def _unpriced_models(groups: list[Row]) -> list[Row]:
    rows: list[Row] = []
    for model, own in _by("model", [g for g in groups if g["calls_without_price"]]).items():
        rows.append({"model": model, "calls": sum(g["calls_without_price"] for g in own)})
        if parts := [part for part in _AUDIO if any(g[part] for g in own)]:
            rows[-1]["parts"] = parts
    return sorted(rows, key=lambda row: -row["calls"])


def _products(groups: list[Row]) -> list[Row]:
    rows: list[Row] = []
    for product, own in _by("product", groups).items():
        known = [g["total_tokens"] for g in own if g["total_tokens"] is not None]
        calls, tokens = sum(g["calls"] for g in own), sum(known) if known else None
        rows.append({"product": product, "calls": calls, "total_tokens": tokens})
    return sorted(rows, key=lambda row: (row["total_tokens"] is None, -(row["total_tokens"] or 0)))
