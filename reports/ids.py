"""Short ids: the start of an id, long enough that no other id in the ledger starts so."""

from collections.abc import Iterable

from buddyledger.store.engine import Connection, literals

SHORTEST_SHOWN = 8
SHORTEST_TAKEN = 6


def short_ids(db: Connection, ids: Iterable[str | None]) -> dict[str, str]:
    """For sessions and calls. `explain` takes three kinds of id, so each avoids them all."""
    wanted = {whole for whole in ids if whole}
    if not wanted:
        return {}
    starts = literals({whole[:SHORTEST_SHOWN].lower() for whole in wanted})
    rivals = db.execute(
        f"""SELECT DISTINCT id FROM (
            SELECT unnest([session_id, call_id, request_id]) AS id FROM calls
        ) WHERE lower(left(id, {SHORTEST_SHOWN})) IN (SELECT unnest([{starts}]))"""
    ).fetchall()
    ordered = sorted(wanted.union(whole for (whole,) in rivals), key=str.lower)
    shortened = {}
    for before, whole, after in zip(["", *ordered], ordered, [*ordered[1:], ""], strict=False):
        if whole in wanted:
            length = max(SHORTEST_SHOWN, _shared(whole, before) + 1, _shared(whole, after) + 1)
            # A dash at the end would look like a mistake, and be left out when it is copied.
            shortened[whole] = whole[: length + whole[:length].endswith(("-", "_"))]
    return shortened


def _shared(a: str, b: str) -> int:
    pairs = enumerate(zip(a.lower(), b.lower(), strict=False))
    return next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))
