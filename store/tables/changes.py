"""What a rebuild changed."""

from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:  # A command that the sidecar answers loads this, and no DuckDB.
    from buddyledger.store.ledger import Ledger

_SUMMARY = """
    SELECT lookup, hash(call_id) AS id, input_tokens + output_tokens AS tokens,
        hash(*COLUMNS(* EXCLUDE (revised))) AS content
    FROM calls WHERE counted
"""
_CALLS_A_JOIN = 250_000


class Changes(msgspec.Struct):
    calls_before: int
    calls_after: int
    added: int
    removed: int
    revised: int
    tokens_before: int
    tokens_after: int


def remember_calls(ledger: "Ledger") -> None:
    """Copy the calls for `compare_calls`. The copy is in the ledger, so it outlives a kill."""
    ledger.db.execute(f"CREATE OR REPLACE TABLE earlier_calls AS {_SUMMARY}")


def compare_calls(ledger: "Ledger", last_arrival: int) -> Changes:
    """How the calls differ from the copy, leaving out records after `last_arrival`."""
    ledger.db.execute(f"CREATE OR REPLACE TABLE later_calls AS {_SUMMARY}")
    (count,) = ledger.db.execute(
        "SELECT count(*) FROM (FROM earlier_calls UNION ALL FROM later_calls)"
    ).fetchall()[0]
    parts, sums = count // (2 * _CALLS_A_JOIN) + 1, [0] * len(Changes.__struct_fields__)
    for part in range(parts):
        chosen = f"""lookup % {parts} = {part} AND lookup NOT IN (
            SELECT lookup FROM observations
            WHERE arrival > {last_arrival} AND lookup % {parts} = {part}
        )"""
        (row,) = ledger.db.execute(f"""
            SELECT count(a.id), count(b.id), count(*) - count(a.id), count(*) - count(b.id),
                count(*) FILTER (a.content != b.content),
                coalesce(sum(a.tokens), 0), coalesce(sum(b.tokens), 0)
            FROM (FROM earlier_calls WHERE {chosen}) AS a
            FULL JOIN (FROM later_calls WHERE {chosen}) AS b ON a.id = b.id
        """).fetchall()
        sums = [total + figure for total, figure in zip(sums, row, strict=True)]
    ledger.db.execute("DROP TABLE earlier_calls; DROP TABLE later_calls")
    return Changes(*sums)
