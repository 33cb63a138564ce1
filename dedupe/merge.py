"""Rule 4: each field of a call comes from the source that knows it best."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import astuple

from buddyledger.dedupe.evidence import Evidence
from buddyledger.usage.counts import Counts, contradiction
from buddyledger.usage.records import SOURCES, Call, Observation, Source, Status

LABELS = (
    "request_id",
    "product",
    "host_app",
    "model",
    "requested_model",
    "provider",
    "session_id",
    "turn_id",
    "agent",
    "purpose",
    "project",
    "user_id",
    "machine",
    "attributes",
)


def merge(evidence: Evidence, trust: Sequence[Source]) -> Call:
    """The best record as a call, and then what the others add to it."""
    ranked = for_labels(evidence)
    call = _as_call(evidence.call_id, ranked[0])
    if len(ranked) > 1 or evidence.superseded:
        for other in ranked[1:]:
            for name in LABELS:
                if getattr(call, name) is None:
                    setattr(call, name, getattr(other, name))
        by_client = spans_first(ranked)
        call.user_id = next((o.user_id for o in by_client if o.user_id), None)
        call.attributes = _attributes(by_client)
        by_trust = for_counts(evidence, trust)
        call.counts, call.credits, call.conflict = _counts(by_trust, evidence.superseded)
        call.sources, call.match, call.claimed_tokens = _tally(evidence)
    if timed := for_timing(ranked):
        call.started_at, call.duration_ms, call.first_token_ms, call.status = _timing(timed)
    if evidence.generation_key:
        call.generation_key = evidence.generation_key
        call.call_key = next(o.call_key for o in ranked if o.source != "trace")
    if model := call.model or call.requested_model:
        call.model = model.removeprefix("custom-local:")
    call.product = call.product or "api"
    # Rule 5: how WorkBuddy's trace files overlap its transcripts has never been checked.
    call.counted = call.sources != "trace" or call.product != "workbuddy"
    return call


def _as_call(call_id: str, o: Observation) -> Call:
    # fmt: off
    return Call(
        call_id, o.call_key, o.request_id, o.observed_at, None, None, o.status or "ok",
        o.product, o.host_app, o.model, o.requested_model, o.provider, o.session_id, o.turn_id,
        o.agent, o.purpose, o.project, o.user_id, o.machine, o.attributes, o.counts, o.credits,
        "turn" if o.source == "ide" else "call", o.source, "single", False, o.counts.total_tokens,
    )
    # fmt: on


def for_labels(evidence: Evidence) -> list[Observation]:
    """Labels follow the default order whatever is trusted for counts: only files name a product."""
    standing = evidence.standing
    return (
        sorted(standing, key=lambda o: SOURCES.index(o.source)) if len(standing) > 1 else standing
    )


def for_counts(evidence: Evidence, trust: Sequence[Source]) -> list[Observation]:
    return sorted(
        evidence.standing, key=lambda o: (o.counts.totals.count(None), trust.index(o.source))
    )


def spans_first(ranked: list[Observation]) -> list[Observation]:
    """A sidecar stamps a default user and attributes on what it forwards. Spans know better."""
    return sorted(ranked, key=lambda o: o.source != "span")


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
    """The spans if any is timed, else the generation."""
    timed = [o for o in ranked if o.started_at is not None]
    return timed and ([o for o in timed if o.source == "span"] or timed)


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
    named = [o for o in standing if o.call_key != evidence.generation_key]
    joins = ["id"] if len(named) > 1 else []
    joins += [evidence.pairing] if evidence.pairing else []
    # A span that came by two routes is still one record.
    totals = {o.file_key or o.span or o.observation_id: o.counts.total_tokens for o in standing}
    known = [total for total in totals.values() if total is not None]
    sources = "+".join(sorted({o.source for o in standing}))
    return sources, "+".join(joins) or "single", sum(known) if known else None
