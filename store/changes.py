"""What a rebuild changed."""

import msgspec

from buddyledger.store.engine import Connection

_SUMMARY = """
    SELECT hash(call_id) AS id, input_tokens + output_tokens AS tokens,
        hash(*COLUMNS(* EXCLUDE (revised))) AS content
    FROM calls WHERE counted
"""


class Changes(msgspec.Struct):
    calls_before: int
    calls_after: int
    added: int
    removed: int
    revised: int
    tokens_before: int
    tokens_after: int


def remember_calls(db: Connection) -> None:
    db.execute(f"CREATE OR REPLACE TEMP TABLE earlier AS {_SUMMARY}")


def compare_calls(db: Connection) -> Changes:
    (row,) = db.execute(f"""
        SELECT count(a.id), count(b.id), count(*) - count(a.id), count(*) - count(b.id),
            count(*) FILTER (a.content != b.content),
            coalesce(sum(a.tokens), 0), coalesce(sum(b.tokens), 0)
        FROM earlier AS a FULL JOIN ({_SUMMARY}) AS b ON a.id = b.id
    """).fetchall()
    db.execute("DROP TABLE earlier")
    return Changes(*row)
