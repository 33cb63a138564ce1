"""How many calls a destination has not been sent."""

from buddyledger.exporter.otlp.queues import Route
from buddyledger.model.policy import Policy
from buddyledger.store.engine import literals
from buddyledger.store.ledger import Ledger


def waiting_calls(ledger: Ledger, route: Route, policy: Policy) -> int:
    """Those that are new or changed since they last went. `policy` says what may go."""
    if route.mode == "calls":
        unsent = f"""('0x' || call_id[:15])::BIGINT
            NOT IN (SELECT lookup FROM forwarded WHERE route = {route.number})"""
    else:
        arrival = route.bookmark(ledger.facts()).arrival
        unsent = f"lookup IN (SELECT lookup FROM observations WHERE arrival > {arrival})"
    withheld = f"list_contains([{literals(policy.excluded_products)}]::VARCHAR[], product)"
    query = f"SELECT count(*) FROM calls WHERE counted AND NOT {withheld} AND {unsent}"
    return int(ledger.db.execute(query).fetchall()[0][0])
