"""Single calls: listing them, finding one by its id, and the rate that priced it."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from buddyledger.model.fields import DAY_MS
from buddyledger.reports.query.ids import SHORTEST_TAKEN
from buddyledger.reports.query.measures import CACHE_HIT_RATE, KNOWN_TOKENS, TOKENS
from buddyledger.reports.query.narrowing import narrowed
from buddyledger.reports.query.paging import EVERYTHING, Page, sort_term
from buddyledger.reports.query.rows import (
    column_names,
    fetch,
    fetch_batches,
    fetch_count,
    fetch_one,
)
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.query.units import add_money
from buddyledger.reports.usage import Largest
from buddyledger.store.engine import Connection, identifier, literal, literals

STRETCH_CALLS = 20_000  # About this many are sorted at once.
_DERIVED = {"total_tokens": TOKENS.of_call, "cache_hit_rate": CACHE_HIT_RATE.of_call}


class Call(msgspec.Struct, gc=False):
    """A row of the view `calls`, whose columns docs/sql.md describes, with a few more."""

    call_id: str
    request_id: str | None
    started_at: datetime
    duration_ms: int | None
    first_token_ms: int | None
    status: str
    product: str
    host_app: str | None
    model: str | None
    requested_model: str | None
    provider: str | None
    session_id: str | None
    turn_id: str | None
    agent: str | None
    purpose: str | None
    project: str | None
    user_id: str | None
    machine: str | None
    attributes: str | None
    input_tokens: int | None
    output_tokens: int | None
    total_tokens: int | None  # Unlike the view's, it has what is known of a partial call.
    uncached_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cache_write_1h_tokens: int | None
    input_audio_tokens: int | None
    reasoning_tokens: int | None
    output_audio_tokens: int | None
    accepted_prediction_tokens: int | None
    rejected_prediction_tokens: int | None
    credits: float | None
    grain: str
    sources: str
    match: str
    conflict: bool
    claimed_tokens: int | None
    call_key: str
    generation_key: str | None
    thread_id: str | None
    folder: str | None
    tools: str | None
    paired_keys: str | None
    left_out: str | None
    tier: str | None
    inference_region: str | None
    web_searches: int | None
    repository: str | None
    branch: str | None
    cost_points: float | None
    uncached_points: float | None
    cache_read_points: float | None
    cache_write_points: float | None
    output_points: float | None
    input_audio_points: float | None
    reasoning_points: float | None
    output_audio_points: float | None
    saved_points: float | None
    search_points: float | None
    cost_usd: float | None
    output_tokens_per_second: float | None
    dimensions: dict[str, str | None]  # The kept attributes.
    local_time: str
    cache_hit_rate: float | None
    partial: bool
    cost: float | None = None
    credits_cost: float | None = None

    @property
    def keys(self) -> list[str]:
        """The call keys of its observations."""
        return [self.call_key, *(self.paired_keys or "").split()]


class Rate(msgspec.Struct):
    """A row of the view `rates`. Prices are in points for a token, a request or a search."""

    model: str
    provider: str | None
    source: str
    from_day: int
    until_day: int
    from_second: int
    until_second: int
    above_input: int
    up_to_input: int
    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    input_audio: float | None
    output: float
    reasoning: float
    output_audio: float | None
    request: float
    search: float | None
    tier: str
    region: str | None
    from_weekday: int
    until_weekday: int


def list_calls(
    db: Connection, selection: Selection, page: Page = EVERYTHING, *, newest: bool = False
) -> list[Call]:
    """The calls in order of time, unless the page is sorted. `newest` pages from the end."""
    return [call for batch in call_batches(db, selection, page, newest=newest) for call in batch]


def call_batches(
    db: Connection, selection: Selection, page: Page = EVERYTHING, *, newest: bool = False
) -> Iterator[list[Call]]:
    """As `list_calls`, a few at a time. The connection must run nothing else until the last."""
    in_time = "started_at, call_id"
    if page.sort:
        columns = [column[0] for column in db.execute("FROM calls LIMIT 0").description]
        first = sort_term(page.sort, page.reverse, {}, columns, _DERIVED)
        yield from _batches(db, selection, f"true ORDER BY {first}, {in_time} {page.sql()}")
    elif page.limit is None and not page.offset:
        for stretch in _stretches(db, selection):
            yield from _batches(db, stretch, f"true ORDER BY {in_time}")
    elif newest:
        latest = f"true ORDER BY started_at DESC, call_id DESC {page.sql()}"
        yield from _batches(db, selection, latest, f"ORDER BY {in_time}")
    else:
        yield from _batches(db, selection, f"true ORDER BY {in_time} {page.sql()}")


def _stretches(db: Connection, selection: Selection) -> Iterator[Selection]:
    """The selection, cut into times whose calls DuckDB can sort in little memory."""
    by_minute = f"""SELECT date_trunc('minute', started_at) AS minute, count(*) AS calls
        FROM calls WHERE {selection.where()} GROUP BY 1"""
    counted = f"SELECT minute, sum(calls) OVER (ORDER BY minute) - calls AS n FROM ({by_minute})"
    with narrowed(db, selection):
        starts = f"SELECT min(minute) FROM ({counted}) GROUP BY n // {STRETCH_CALLS} ORDER BY 1"
        cuts = [start.replace(tzinfo=UTC) for (start,) in db.execute(starts).fetchall()[1:]]
    for since, until in pairwise([selection.since, *cuts, selection.until]):
        yield replace(selection, since=since, until=until)


def count_rows(db: Connection, selection: Selection) -> int:
    """The rows of `list_calls`. Unlike a total's `calls`, they include turns with nothing left."""
    return fetch_count(db, f"calls WHERE {selection.where()}", selection)


def largest_call(db: Connection, selection: Selection) -> Largest:
    return fetch_one(db, Largest.sql(f"calls WHERE {selection.where()}", KNOWN_TOKENS), Largest)


def any_call(db: Connection) -> bool:
    return bool(fetch_count(db, "(SELECT 1 FROM calls LIMIT 1)"))


def call_by_id(db: Connection, selection: Selection, call_id: str) -> Call | None:
    return next(iter(_calls(db, selection, f"call_id = {literal(call_id)}")), None)


def find_calls(db: Connection, selection: Selection, name: str) -> list[Call]:
    """The calls with this call id or request id, or else those whose id starts with it."""
    for condition in _matches(name, "call_id", "request_id"):
        if rows := _calls(db, selection, f"({condition}) ORDER BY started_at LIMIT 20"):
            return rows
    return []


def find_sessions(db: Connection, name: str) -> list[str]:
    for condition in _matches(name, "session_id"):
        query = f"SELECT DISTINCT session_id FROM calls WHERE {condition} LIMIT 20"
        if rows := db.execute(query).fetchall():
            return [session for (session,) in rows]
    return []


def covered_by(
    db: Connection, selection: Selection, turn: Call, turn_ids: Collection[str]
) -> list[Call]:
    """The calls that rule 6 took out of a turn. A turn that was copied has several ids."""
    if turn.match != "remainder":
        return []
    if turn.grain == "session":
        same = f"session_id = {literal(turn.session_id)} AND call_id != {literal(turn.call_id)}"
        until = f"started_at <= TIMESTAMP {literal(turn.started_at)}"
        return _calls(db, selection, f"{same} AND {until} ORDER BY started_at")
    plain_ids = literals(name.replace("-", "").lower() for name in turn_ids) or "NULL"
    in_turn = f"lower(replace(turn_id, '-', '')) IN ({plain_ids})"
    side = "IS NOT DISTINCT FROM" if turn.purpose == "subagent" else "IS DISTINCT FROM"
    same = f"grain = 'call' AND {in_turn} AND purpose {side} 'subagent'"
    return _calls(db, selection, f"{same} ORDER BY started_at")


def _matches(name: str, *columns: str) -> list[str]:
    wanted = literal(name)
    tests = ["{} = {}", "lower({}) = lower({})"]
    tests += ["starts_with(lower({}), lower({}))"] if len(name) >= SHORTEST_TAKEN else []
    return [" OR ".join(test.format(column, wanted) for column in columns) for test in tests]


def _calls(db: Connection, selection: Selection, rest: str) -> list[Call]:
    return [call for batch in _batches(db, selection, rest) for call in batch]


def _batches(
    db: Connection, selection: Selection, rest: str, reordering: str = ""
) -> Iterator[list[Call]]:
    calls = f"""SELECT * REPLACE ({KNOWN_TOKENS} AS total_tokens),
            strftime({selection.local_time()}, '%Y-%m-%d %H:%M:%S') AS local_time,
            {CACHE_HIT_RATE.of_call} AS cache_hit_rate,
            (input_tokens IS NULL) != (output_tokens IS NULL) AS partial
        FROM calls WHERE {selection.where()} AND {rest}"""
    # By name, since a lake has further columns once a newer hub has written to it.
    names = [name for name in column_names(Call) if name not in ("cost", "credits_cost")]
    columns = ", ".join(map(identifier, (*names, *selection.preferences.attributes)))
    with narrowed(db, selection):
        for batch in fetch_batches(db, f"SELECT {columns} FROM ({calls}) {reordering}", Call):
            add_money(selection.preferences, *batch)
            yield batch


def rate_of(db: Connection, call: Call) -> Rate | None:
    """The rate that priced a call, with its source."""
    if call.cost_points is None:
        return None
    at = f"epoch_ms(TIMESTAMP {literal(call.started_at)})"
    size = (call.input_tokens or 0) if call.grain == "call" else 0
    provider, region = (
        "NULL" if name is None else literal(name) for name in (call.provider, call.inference_region)
    )
    rows = fetch(
        db,
        f"""FROM rates
        WHERE model = {literal(call.model)} AND provider IS NOT DISTINCT FROM {provider}
        AND tier = {literal(call.tier)} AND region IS NOT DISTINCT FROM {region}
        AND {at} // {DAY_MS} BETWEEN from_day AND until_day - 1
        AND {call.started_at.weekday()} BETWEEN from_weekday AND until_weekday - 1
        AND {at} % {DAY_MS} // 1000 BETWEEN from_second AND until_second - 1
        AND {size} BETWEEN above_input + 1 AND up_to_input""",
        Rate,
    )
    return rows[0] if rows else None
