"""Rule 4: which observation each field of a call comes from. `merge` and `origins` share this."""

from typing import Literal

import msgspec

from buddyledger.dedupe.evidence import Evidence, authority
from buddyledger.model.counts import Counts
from buddyledger.model.policy import Policy
from buddyledger.model.records import LABELS, TELEMETRY, Observation

Order = Literal["labels", "owner", "counts", "timing"]
# For each field, the order in which a call's observations are asked for it.
PRECEDENCE: dict[str, Order] = {
    **dict.fromkeys((*Counts.__struct_fields__, "credits"), "counts"),
    **dict.fromkeys(("duration_ms", "first_token_ms", "status"), "timing"),
    **dict.fromkeys(LABELS, "labels"),
    **dict.fromkeys(("user_id", "attributes"), "owner"),
}


class Ranking(msgspec.Struct, gc=False):
    """A call's current observations in each of those orders, the best first."""

    labels: list[Observation]  # In the default order of sources, whatever is trusted for counts.
    counts: list[Observation]
    timing: list[Observation]  # The timed records of one format, the last attempt first.

    @property
    def owner(self) -> list[Observation]:
        """A sidecar adds a default user and attributes to what it forwards. Clients know better."""
        return sorted(self.labels, key=_telemetry_first)


def rank(evidence: Evidence, policy: Policy) -> Ranking:
    current, trust = evidence.current, policy.sources

    def trustworthiness(o: Observation) -> tuple[int, bool, int]:
        unknown = (o.counts.input_tokens is None) + (o.counts.output_tokens is None)
        return unknown, o.doubt == "provisional", trust.index(o.source)

    labels = sorted(current, key=authority)
    # A repeat's counts may be estimates or sums, so they are taken only where it is alone.
    counts = sorted([o for o in current if o.doubt != "repeat"] or current, key=trustworthiness)
    timing = [o for o in labels if o.started_at is not None]
    if len(timing) > 1:
        best = min(timing, key=_telemetry_first)
        timing = [o for o in timing if (o.client, o.format) == (best.client, best.format)]
        # A retried request keeps its id, so the last attempt has the outcome.
        timing.sort(key=lambda o: (-(o.ended_at or 0), o.status is None))
    return Ranking(labels, counts, timing)


def _telemetry_first(observation: Observation) -> tuple[bool, bool]:
    """The client's telemetry, then its files, then other programs' records."""
    return observation.client is None, observation.source not in TELEMETRY


def agrees(counts: Counts, other: Counts) -> bool:
    """Whether another record may add details to these counts: no total that both know differs."""
    a, b, c, d = counts.input_tokens, other.input_tokens, counts.output_tokens, other.output_tokens
    return (a == b or a is None or b is None) and (c == d or c is None or d is None)
