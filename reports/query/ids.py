"""Short ids: the start of an id, long enough that no other id in the ledger has the same start."""

from collections.abc import Iterable

from buddyledger.store.engine import Connection, literal, literals

SHORTEST_SHOWN = 8
SHORTEST_TAKEN = 6
_FEW = 8
_EXPLAINED = ("session_id", "call_id", "request_id")


def short_ids(
    db: Connection, ids: Iterable[str | None], columns: Iterable[str] = _EXPLAINED
) -> dict[str, str]:
    """Each id's start that is unique in `columns`: by default, all that `explain` takes."""
    wanted = {whole for whole in ids if whole}
    if not wanted:
        return {}
    starts = {whole[:SHORTEST_SHOWN] for whole in wanted}
    alike = (f"SELECT DISTINCT {c} FROM calls WHERE {_starts_with_any(c, starts)}" for c in columns)
    rivals = db.execute(" UNION ".join(alike)).fetchall()
    ordered = sorted(wanted.union(whole for (whole,) in rivals), key=str.lower)
    shortened = {}
    for before, whole, after in zip(["", *ordered], ordered, [*ordered[1:], ""], strict=False):
        if whole in wanted:
            length = max(
                SHORTEST_SHOWN, _common_length(whole, before) + 1, _common_length(whole, after) + 1
            )
            # A dash at the end would look like a mistake, and be left out when it is copied.
            shortened[whole] = whole[: length + whole[:length].endswith(("-", "_"))]
    return shortened


def _starts_with_any(column: str, starts: set[str]) -> str:
    """SQL that ignores case. For a few starts, their spellings are quicker than lowering ids."""
    if len(starts) > _FEW:
        lowered = literals({start.lower() for start in starts})
        return f"list_contains([{lowered}], lower(left({column}, {SHORTEST_SHOWN})))"
    spellings = {spelt for start in starts for spelt in (start, start.lower(), start.upper())}
    return " OR ".join(f"starts_with({column}, {literal(spelt)})" for spelt in spellings)


def _common_length(a: str, b: str) -> int:
    pairs = enumerate(zip(a.lower(), b.lower(), strict=False))
    return next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))
