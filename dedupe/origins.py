"""Which observation gave each field of a call, for `explain` and the page."""

from buddyledger.dedupe.evidence import Evidence
from buddyledger.dedupe.merge import merge
from buddyledger.dedupe.precedence import PRECEDENCE, Order, agrees, rank
from buddyledger.model.counts import Counts
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call, Observation


def origins(evidence: Evidence, policy: Policy) -> dict[str, Observation | None]:
    """For each field of the call that `merge` makes, the observation that gave it."""
    call, ranking = merge(evidence, policy), rank(evidence, policy)
    best = ranking.counts[0].counts
    orders: dict[Order, list[Observation]] = {
        "labels": ranking.labels,
        "owner": ranking.owner,
        "counts": [o for o in ranking.counts + evidence.superseded if agrees(best, o.counts)],
        "timing": ranking.timing[:1] or ranking.labels[:1],
    }

    def origin(name: str) -> Observation | None:
        # A call that no record says was answered has the model that it asked for.
        stated_as = {"model": ("model", "requested_model"), "duration_ms": ("ended_at",)}
        fields = stated_as.get(name, (name,)) if _value(call, name) is not None else ()
        asked = orders[PRECEDENCE[name]]
        if name == "user_id":
            asked = sorted(asked, key=lambda o: o.unowned)
        return next((o for field in fields for o in asked if _value(o, field) is not None), None)

    return {name: origin(name) for name in PRECEDENCE}


def _value(record: Call | Observation, name: str) -> object:
    return getattr(record.counts if name in Counts.__struct_fields__ else record, name)
