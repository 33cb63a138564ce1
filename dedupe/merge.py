"""Rule 4: each field of a call comes from the source that knows it best."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import astuple

from buddyledger.dedupe.evidence import Evidence, precedence
from buddyledger.model.counts import Counts, contradiction
from buddyledger.model.fields import plain_model
from buddyledger.model.records import TELEMETRY, Call, Observation, Source, Status

LABELS = (
    "request_id",
    "product",
    "host_app",
    "model",
    "requested_model",
    "provider",
    "session_id",
    "thread_id",
    "turn_id",
    "agent",
    "purpose",
    "project",
    "folder",
    "tools",
    "user_id",
    "machine",
    "attributes",
)


def merge(evidence: Evidence, trust: Sequence[Source]) -> Call:
    """The best record as a call, and then what the others add to it."""
    ranked = for_labels(evidence)
    call = _as_call(evidence, ranked[0])
    if len(ranked) > 1 or evidence.superseded:
        for other in ranked[1:]:
            for name in LABELS:
                if getattr(call, name) is None:
                    setattr(call, name, getattr(other, name))
        by_client = telemetry_first(ranked)
        call.user_id = next((o.user_id for o in by_client if o.user_id), None)
        call.attributes = _attributes(by_client)
        by_trust = for_counts(evidence, trust)
        call.counts, call.credits, call.conflict = _counts(by_trust, evidence.superseded)
        call.sources, call.match, call.claimed_tokens = _tally(evidence)
        call.left_out = call.left_out if all(o.doubt for o in ranked) else None
    if timed := for_timing(ranked):
        call.started_at, call.duration_ms, call.first_token_ms, call.status = _timing(timed)
    if evidence.pairings:
        paired = [o for o in ranked if o.call_key != call.call_key]
        call.paired_keys = " ".join(sorted({o.call_key for o in paired}))
        call.generation_key = next((o.call_key for o in paired if o.source == "trace"), None)
    if model := call.model or call.requested_model:
        call.model = plain_model(model)
    call.product = call.product or "api"
    # A copy that does not say whose it is counts in its fork until the original is seen.
    call.session_id = call.session_id or ranked[0].copied_into
    return call


def _as_call(evidence: Evidence, o: Observation) -> Call:
    return Call(
        call_id=evidence.call_id,
        call_key=evidence.standing[0].call_key,
        request_id=o.request_id,
        started_at=o.observed_at,
        duration_ms=None,
        first_token_ms=None,
        status=o.status or "ok",
        product=o.product,
        host_app=o.host_app,
        model=o.model,
        requested_model=o.requested_model,
        provider=o.provider,
        session_id=o.session_id,
        thread_id=o.thread_id,
        turn_id=o.turn_id,
        agent=o.agent,
        purpose=o.purpose,
        project=o.project,
        folder=o.folder,
        tools=o.tools,
        user_id=o.user_id,
        machine=o.machine,
        attributes=o.attributes,
        counts=o.counts,
        credits=o.credits,
        grain=o.grain,
        sources=o.source,
        match="single",
        conflict=False,
        claimed_tokens=o.counts.total_tokens,
        sender=o.sender,
        left_out=None if o.doubt == "provisional" else o.doubt,
    )


def for_labels(evidence: Evidence) -> list[Observation]:
    """Labels follow the default order, whatever is trusted for counts."""
    standing = evidence.standing
    return sorted(standing, key=precedence) if len(standing) > 1 else standing


def for_counts(evidence: Evidence, trust: Sequence[Source]) -> list[Observation]:
    """A repeat's counts may be estimates or sums, so they stand only where it is alone."""

    def rank(o: Observation) -> tuple[int, bool, int]:
        return o.counts.totals.count(None), o.doubt == "provisional", trust.index(o.source)

    originals = [o for o in evidence.standing if o.doubt != "repeat"]
    return sorted(originals or evidence.standing, key=rank)


def telemetry_first(ranked: list[Observation]) -> list[Observation]:
    """A sidecar stamps a default user and attributes on what it forwards. Clients know better."""
    return sorted(ranked, key=lambda o: (o.client is None, o.source not in TELEMETRY))


def _attributes(ranked: list[Observation]) -> str | None:
    merged: dict[str, str] = {}
    for observation in reversed(ranked):
        if observation.attributes:
            merged |= msgspec.json.decode(observation.attributes)
    return msgspec.json.encode(merged, order="sorted").decode() if merged else None


def _counts(
    ranked: list[Observation], superseded: list[Observation]
) -> tuple[Counts, float | None, bool]:
    counts, credits, conflict = ranked[0].counts, ranked[0].credits, False
    for position, other in enumerate(ranked[1:] + superseded, 1):
        pairs = zip(counts.totals, other.counts.totals, strict=True)
        if any(a != b for a, b in pairs if a is not None and b is not None):
            conflict |= position < len(ranked)
            continue
        gaps = zip(astuple(counts), astuple(other.counts), strict=True)
        filled = Counts(*[b if a is None else a for a, b in gaps])
        counts = counts if contradiction(filled) else filled
        credits = other.credits if credits is None else credits
    return counts, credits, conflict


def for_timing(ranked: list[Observation]) -> list[Observation]:
    """The timed records of one format: the client's telemetry, else its files, else another's."""
    timed = [o for o in ranked if o.started_at is not None]
    if len(timed) < 2:
        return timed
    best = telemetry_first(timed)[0]
    return [o for o in timed if (o.client, o.format) == (best.client, best.format)]


def _timing(timed: list[Observation]) -> tuple[int, int | None, int | None, Status]:
    started = min(o.started_at or 0 for o in timed)
    # A retried request keeps its id, so the last attempt has the outcome.
    last = max(timed, key=lambda o: (o.ended_at or 0, o.status is not None))
    # Without a status it is a request whose stream is missing, so its end is not the call's.
    duration = max(last.ended_at - started, 0) if last.status and last.ended_at else None
    return started, duration, last.first_token_ms, last.status or "ok"


def _tally(evidence: Evidence) -> tuple[str, str, int | None]:
    """Who saw the call, how they were joined, and what adding them up would claim."""
    standing = evidence.standing
    joins = ["id"] if len({o.call_key for o in standing}) < len(standing) else []
    joins += evidence.pairings
    # A span that came by two routes is still one record.
    totals = {(o.call_key, o.record): o.counts.total_tokens for o in reversed(standing)}
    known = [total for total in totals.values() if total is not None]
    sources = "+".join(sorted({o.source for o in standing}))
    return sources, "+".join(joins) or "single", sum(known) if known else None
