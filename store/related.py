"""Finds the stored observations whose calls a new one could change, however old they are."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from buddyledger.store import rows
from buddyledger.store.engine import Connection
from buddyledger.usage.records import Observation

# Whole rows are fetched by ranges of arrival, since DuckDB skips blocks only for plain ranges.
_RANGE_GAP = 20_000
_MAX_RANGES = 32


class Slack(NamedTuple):
    """How long after a generation's end a call with two, or with one, of its counts may come."""

    same_counts_ms: int
    one_count_ms: int


def find_related(db: Connection, new: Sequence[Observation], slack: Slack) -> list[Observation]:
    """Every stored observation linked to a new one, directly or through others.

    The links are a superset of those that reconciliation uses, so reconciling the result with the
    new ones gives the calls that reconciling everything would.
    """
    found: list[Observation] = []
    known: set[int] = set()
    asked: set[int] = set()
    frontier = new
    while frontier:
        arrivals = _named_by(db, frontier, asked) | _near(db, frontier, slack)
        frontier = _fetch(db, sorted(arrivals - known))
        known |= arrivals
        found += frontier
    return found


def _named_by(db: Connection, observations: Sequence[Observation], asked: set[int]) -> set[int]:
    """Those with the same key, the turns of these calls, and the calls of these turns."""
    keys = {rows.lookup_of(o.call_key) for o in observations}
    keys |= {rows.turn_lookup_of(turn) or 0 for turn in {o.turn_id for o in observations} if turn}
    turns = {rows.lookup_of(o.call_key) for o in observations if o.source == "ide"}
    arrivals = set()
    for column, wanted in (("lookup", keys - asked), ("turn_lookup", turns)):
        if wanted:
            with rows.as_table(db, {"wanted": list(wanted)}):
                query = f"SELECT arrival FROM observations SEMI JOIN batch ON {column} = wanted"
                arrivals |= _arrivals(db, query)
    asked |= keys
    return arrivals


def _near(db: Connection, observations: Sequence[Observation], slack: Slack) -> set[int]:
    """The calls that these generations could pair with, and the generations for these calls."""
    generations = [o for o in observations if o.source == "trace"]
    calls = [o for o in observations if o.source in ("transcript", "span")]
    arrivals = set()
    if generations:
        first = min(o.observed_at for o in generations)
        last = max(o.ended_at or 0 for o in generations) + slack.same_counts_ms
        stored = f"""source IN ('transcript', 'span')
            AND observed_at BETWEEN epoch_ms({first}) AND epoch_ms({max(first, last)})"""
        arrivals |= _pairs(db, generations, stored, "g", slack)
    if calls:
        times = [o.observed_at for o in calls]
        stored = f"""source = 'trace' AND observed_at <= epoch_ms({max(times)})
            AND ended_at >= epoch_ms({min(times) - slack.same_counts_ms})"""
        arrivals |= _pairs(db, calls, stored, "c", slack)
    return arrivals


def _pairs(
    db: Connection, probes: list[Observation], stored: str, probe_role: str, slack: Slack
) -> set[int]:
    """Join generations `g` with calls' observations `c`, one side given and the other stored."""
    if not db.execute(f"SELECT 1 FROM observations WHERE {stored} LIMIT 1").fetchall():
        return set()
    # Unknown is -1 or empty here, so that it can be compared.
    columns: rows.Columns = {
        "began": [o.observed_at for o in probes],
        "ended": [o.ended_at or 0 for o in probes],
        "given": [-1 if (n := o.counts.input_tokens) is None else n for o in probes],
        "made": [-1 if (n := o.counts.output_tokens) is None else n for o in probes],
        "machine": [o.known_machine or "" for o in probes],
        "sender": [o.sender or "" for o in probes],
    }
    stored_role = "c" if probe_role == "g" else "g"
    joins = (
        ("g.given = c.given AND g.made = c.made", slack.same_counts_ms),
        ("g.given = c.given", slack.one_count_ms),
        ("g.made = c.made", slack.one_count_ms),
        ("c.given = -1 AND c.made = -1", 0),
    )
    selects = " UNION ALL ".join(
        f"""SELECT {stored_role}.arrival FROM probes AS {probe_role}, stored AS {stored_role}
        WHERE {counts} AND c.began >= g.began AND c.began <= g.ended + {margin}
        AND (g.sender = c.sender AND (g.machine = c.machine OR '' IN (g.machine, c.machine)))
        IS TRUE"""
        for counts, margin in joins
    )
    with rows.as_table(db, columns):
        # Arrow data can be scanned once, and the joins scan it four times.
        return _arrivals(
            db,
            f"""WITH probes AS MATERIALIZED (FROM batch), stored AS NOT MATERIALIZED (
                SELECT arrival, epoch_ms(observed_at) AS began, epoch_ms(ended_at) AS ended,
                    coalesce(input_tokens, -1) AS given, coalesce(output_tokens, -1) AS made,
                    coalesce(sender, '') AS sender,
                    if(source = 'span' AND NOT forwarded, '', coalesce(machine, '')) AS machine
                FROM observations WHERE {stored}
            ) {selects}""",
        )


def _arrivals(db: Connection, query: str) -> set[int]:
    return {arrival for (arrival,) in db.execute(query).fetchall()}


def _fetch(db: Connection, arrivals: list[int]) -> list[Observation]:
    if not arrivals:
        return []
    gaps = [(b - a, index) for index, (a, b) in enumerate(pairwise(arrivals), 1)]
    widest = sorted((gap for gap in gaps if gap[0] > _RANGE_GAP), reverse=True)[: _MAX_RANGES - 1]
    found = []
    for start, end in pairwise([0, *sorted(index for _, index in widest), len(arrivals)]):
        wanted = arrivals[start:end]
        with rows.as_table(db, {"wanted": wanted}):
            within = f"arrival BETWEEN {wanted[0]} AND {wanted[-1]}"
            found += rows.select_observations(db, f"{within} AND arrival IN (FROM batch)")
    return found
