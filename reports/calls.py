"""Single calls."""

from collections.abc import Collection

from buddyledger.model.fields import DAY_MS
from buddyledger.reports.query.ids import SHORTEST_TAKEN
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.sorting import sort_term
from buddyledger.reports.totals import (
    EVERYTHING,
    KNOWN_TOKENS,
    Page,
    Row,
    add_money,
    fetch,
    fetch_within,
)
from buddyledger.store.engine import Connection, literal, literals

_DERIVED = {
    "total_tokens": KNOWN_TOKENS,
    "cache_hit_rate": "CASE WHEN uncached_tokens IS NOT NULL "
    "THEN coalesce(cache_read_tokens, 0) / nullif(input_tokens, 0) END",
}


def list_calls(
    db: Connection, selection: Selection, page: Page = EVERYTHING, *, newest: bool = False
) -> list[Row]:
    """In order of time, unless the page is sorted. With `newest`, it counts from the end."""
    if page.sort:
        columns = [column[0] for column in db.execute("FROM calls LIMIT 0").description]
        first = sort_term(page.sort, page.reverse, {}, columns, _DERIVED)
        return _calls(db, selection, f"true ORDER BY {first}, started_at, call_id {page.sql()}")
    way = "DESC" if newest else "ASC"
    rows = _calls(db, selection, f"true ORDER BY started_at {way}, call_id {way} {page.sql()}")
    return rows[::-1] if newest else rows


def count_rows(db: Connection, selection: Selection) -> int:
    """How many `list_calls` has. Unlike a total's `calls`, it includes turns with nothing left."""
    query = f"SELECT count(*) AS n FROM calls WHERE {selection.where()}"
    return int(fetch_within(db, selection, query)[0]["n"])


def any_call(db: Connection) -> bool:
    return bool(fetch(db, "SELECT 1 FROM calls LIMIT 1"))


def call_by_id(db: Connection, selection: Selection, call_id: str) -> Row | None:
    return next(iter(_calls(db, selection, f"call_id = {literal(call_id)}")), None)


def claims_about(db: Connection, call: Row) -> list[Row]:
    """The different counts that the sources gave for a call."""
    keys = [call["call_key"], *(call["paired_keys"] or "").split()]
    return fetch(
        db,
        f"""SELECT DISTINCT source, input_tokens, output_tokens FROM observations
        WHERE call_key IN ({literals(keys)}) AND coalesce(input_tokens, output_tokens) IS NOT NULL
        ORDER BY ALL LIMIT 20""",
    )


def find_calls(db: Connection, selection: Selection, name: str) -> list[Row]:
    """The calls with this call id or request id, or else with one that starts so."""
    for condition in _matches(name, "call_id", "request_id"):
        if rows := _calls(db, selection, f"({condition}) ORDER BY started_at LIMIT 20"):
            return rows
    return []


def find_sessions(db: Connection, name: str) -> list[str]:
    for condition in _matches(name, "session_id"):
        if rows := fetch(db, f"SELECT DISTINCT session_id FROM calls WHERE {condition} LIMIT 20"):
            return [row["session_id"] for row in rows]
    return []


def covered_by(
    db: Connection, selection: Selection, turn: Row, turn_ids: Collection[str]
) -> list[Row]:
    """The calls that rule 6 took out of a turn. A turn that was copied has several ids."""
    if turn["match"] != "remainder":
        return []
    plain_ids = literals(name.replace("-", "").lower() for name in turn_ids) or "NULL"
    in_turn = f"lower(replace(turn_id, '-', '')) IN ({plain_ids})"
    side = "IS NOT DISTINCT FROM" if turn["purpose"] == "subagent" else "IS DISTINCT FROM"
    same = f"grain = 'call' AND {in_turn} AND purpose {side} 'subagent'"
    return _calls(db, selection, f"{same} ORDER BY started_at")


def _matches(name: str, *columns: str) -> list[str]:
    wanted = literal(name)
    tests = ["{} = {}", "lower({}) = lower({})"]
    tests += ["starts_with(lower({}), lower({}))"] if len(name) >= SHORTEST_TAKEN else []
    return [" OR ".join(test.format(column, wanted) for column in columns) for test in tests]


def _calls(db: Connection, selection: Selection, rest: str) -> list[Row]:
    local = f"strftime({selection.local_time()}, '%Y-%m-%d %H:%M:%S') AS local_time"
    query = f"SELECT *, {local} FROM calls WHERE {selection.where()} AND {rest}"
    rows = fetch_within(db, selection, query)
    for row in rows:
        split = row["uncached_tokens"] is not None and row["input_tokens"]
        row["cache_hit_rate"] = (row["cache_read_tokens"] or 0) / split if split else None
        known = [row[name] for name in ("input_tokens", "output_tokens") if row[name] is not None]
        row["total_tokens"], row["partial"] = sum(known) if known else None, len(known) == 1
        add_money(row, selection.preferences)
    return rows


def rate_of(db: Connection, call: Row) -> Row | None:
    """The rate that priced a call, with its source."""
    if call["cost_points"] is None:
        return None
    at = f"epoch_ms(TIMESTAMP {literal(call['started_at'])})"
    size = 0 if call["grain"] == "turn" else call["input_tokens"] or 0
    provider = "NULL" if call["provider"] is None else literal(call["provider"])
    rows = fetch(
        db,
        f"""FROM rates
        WHERE model = {literal(call["model"])} AND provider IS NOT DISTINCT FROM {provider}
        AND {at} // {DAY_MS} BETWEEN from_day AND until_day - 1
        AND {at} % {DAY_MS} // 1000 BETWEEN from_second AND until_second - 1
        AND {size} BETWEEN above_input + 1 AND up_to_input""",
    )
    return rows[0] if rows else None
