"""Which calls have gone to a back end that would count a repeat twice."""

from collections.abc import Sequence
from typing import NamedTuple

from buddyledger.model.keys import lookup_of
from buddyledger.model.records import Call
from buddyledger.store import rows
from buddyledger.store.engine import literal
from buddyledger.store.ledger import Ledger

# The fact that asks the forwarder to send everything again. It removes the fact when it begins.
RESEND = "resend"


class Horizon(NamedTuple):
    """The calls last written by this arrival that ended before this time."""

    arrival: int
    ended_ms: int


def calls_between(
    ledger: Ledger, done: Horizon, goal: Horizon, after: Call | None, count: int
) -> list[Call]:
    """The next counted calls, in time order, that are within `goal` and were not within `done`."""
    condition = f"counted AND {_within(goal)} AND NOT {_within(done)}"
    if after:
        start = f"epoch_ms({after.started_at})"
        condition += f""" AND started_at >= {start}
            AND (started_at > {start} OR call_id > {literal(after.call_id)})"""
    order = f"ORDER BY started_at, call_id LIMIT {count}"
    return rows.select_records(ledger.db, Call, "calls", f"{condition} {order}")


def _within(horizon: Horizon) -> str:
    ended = "epoch_ms(started_at) + coalesce(duration_ms, 0)"
    return f"(revised <= {horizon.arrival} AND {ended} < {horizon.ended_ms})"


def unsent(ledger: Ledger, route: int, calls: Sequence[Call]) -> list[Call]:
    """The calls that were not sent yet: neither under their own id, nor under a partner's."""
    known = _known(ledger, route, calls)
    return [
        call
        for call in calls
        if lookup_of(call.call_id) not in known
        and not any(known.get(lookup_of(key)) for key in call.partners)
    ]


def unsent_sql(route: int) -> str:
    """The condition for a call that has not gone over a route."""
    sent = f"SELECT lookup FROM forwarded WHERE route = {route}"
    return f"('0x' || call_id[:15])::BIGINT NOT IN ({sent})"


def changed_sql(arrival: int) -> str:
    """The condition for a call that has a record after this arrival."""
    return f"lookup IN (SELECT lookup FROM observations WHERE arrival > {arrival})"


def mark_sent(ledger: Ledger, route: int, calls: Sequence[Call]) -> None:
    """Remember every key of each call, since a rebuild may part them. Needs a transaction.

    A record that was sent as a call of its own is marked `alone`. That mark keeps the first call
    that it joins from being sent, and is then cleared, so that it holds back no second one.
    """
    known = _known(ledger, route, calls)
    marks = {own: True for call in calls if (own := lookup_of(call.call_id)) not in known}
    partners = (lookup_of(key) for call in calls for key in call.partners)
    marks |= {key: False for key in partners if known.get(key, True)}
    if marks:
        with rows.as_table(ledger.db, {"lookup": list(marks)}):
            ledger.db.execute(
                f"DELETE FROM forwarded WHERE route = {route} AND lookup IN (FROM batch)"
            )
        routes = [route] * len(marks)
        columns: rows.Columns = {"route": routes, "lookup": list(marks), "alone": [*marks.values()]}
        rows.insert(ledger.db, "forwarded", columns)


def mark_lost(ledger: Ledger, route: int, keys: Sequence[str]) -> None:
    """Mark as sent the calls that this store may have sent on before it lost all trace of them.

    A call that it still holds is left as it is, since `forwarded` says whether that was sent.
    """
    if keys:
        with rows.as_table(ledger.db, {"wanted": list(map(lookup_of, keys))}):
            ledger.db.execute(f"""
                INSERT INTO forwarded SELECT {route}, wanted, true FROM batch
                ANTI JOIN observations ON observations.lookup = wanted
                ANTI JOIN (FROM forwarded WHERE route = {route}) AS gone ON gone.lookup = wanted
            """)


def copy_marks(source: Ledger, ledger: Ledger) -> None:
    """A call that another store has sent is not sent again once it is imported."""
    source.db.execute("SELECT route, lookup, alone FROM forwarded")
    while found := source.db.fetchmany(100_000):
        with rows.as_table(ledger.db, rows.transposed(("route", "lookup", "alone"), found)):
            new = "FROM batch ANTI JOIN forwarded USING (route, lookup)"
            ledger.db.execute(f"INSERT INTO forwarded BY NAME {new}")


def start_again(ledger: Ledger, route: int) -> None:
    ledger.db.execute(f"DELETE FROM forwarded WHERE route = {route}")
    ledger.drop_fact(RESEND)


def _known(ledger: Ledger, route: int, calls: Sequence[Call]) -> dict[int, bool]:
    keys = [key for call in calls for key in (call.call_id, *call.partners)]
    if not keys:
        return {}
    with rows.as_table(ledger.db, {"wanted": list(map(lookup_of, keys))}):
        query = "SELECT lookup, alone FROM forwarded SEMI JOIN batch ON lookup = wanted"
        return dict(ledger.db.execute(f"{query} WHERE route = {route}").fetchall())
