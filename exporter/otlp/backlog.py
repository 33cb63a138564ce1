"""How many calls a destination has not been sent."""

from buddyledger.exporter.otlp.queues import Route
from buddyledger.model.policy import Policy
from buddyledger.store.ledger import Ledger
from buddyledger.store.tables import outbox


def waiting_calls(ledger: Ledger, route: Route, policy: Policy) -> int:
    """The calls that are new or changed since they last went. `policy` says what may go."""
    if route.mode == "calls":
        return outbox.count_unsent(ledger, route.number, policy.excluded_products)
    arrival = route.bookmark(ledger.facts()).arrival
    return outbox.count_changed_after(ledger, arrival, policy.excluded_products)
