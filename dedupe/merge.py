"""Rule 4: each field of a call comes from the source that knows it best."""

from collections.abc import Sequence
from operator import attrgetter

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
_labels_of = attrgetter(*LABELS)
_Timing = tuple[int, int | None, int | None, Status]


def merge(evidence: Evidence, trust: Sequence[Source]) -> Call:
    ranked = for_labels(evidence)
    first = ranked[0]
    labels = _labels_of(first)
    for other in ranked[1:]:
        labels = tuple([a or b for a, b in zip(labels, _labels_of(other), strict=True)])
    request_id, product, host_app, model, requested_model, *rest = labels
    model = model or requested_model
    counts, credits, conflict = _counts(for_counts(evidence, trust), evidence.superseded)
    sources, match, claimed = _tally(evidence)
    call = Call(  # type: ignore[call-arg]
        evidence.call_id,
        first.call_key,
        request_id,
        *_timing(ranked),
        product or "api",
        host_app,
        model and model.removeprefix("custom-local:"),
        requested_model,
        *rest,
        counts,
        credits,
        "turn" if first.source == "ide" else "call",
        sources,
        match,
        conflict,
        claimed,
    )
    if evidence.generation_key:
        call.generation_key = evidence.generation_key
        call.call_key = next(o.call_key for o in ranked if o.source != "trace")
    # Rule 5: how WorkBuddy's trace files overlap its transcripts has never been checked.
    call.counted = not (sources == "trace" and product == "workbuddy")
    return call


def for_labels(evidence: Evidence) -> list[Observation]:
    """Labels follow the default order whatever is trusted for counts: only files name a product."""
    standing = evidence.standing
    return sorted(standing, key=lambda o: SOURCES.index(o.source)) if standing[1:] else standing


def for_counts(evidence: Evidence, trust: Sequence[Source]) -> list[Observation]:
    standing = evidence.standing
    if not standing[1:]:
        return standing
    return sorted(standing, key=lambda o: (o.counts.totals.count(None), trust.index(o.source)))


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
    return [o for o in timed if o.source == "span"] or timed


def _timing(ranked: list[Observation]) -> _Timing:
    timed = for_timing(ranked)
    if not timed:
        return ranked[0].observed_at, None, None, ranked[0].status or "ok"
    started = min(o.started_at or 0 for o in timed)
    # A retried request keeps its id, so the last attempt has the outcome.
    last = max(timed, key=lambda o: (o.ended_at or 0, o.status is not None))
    # Without a status it is a request whose stream is missing, so its end is not the call's.
    duration = max(last.ended_at - started, 0) if last.status and last.ended_at else None
    return started, duration, last.first_token_ms, last.status or "ok"


def _tally(evidence: Evidence) -> tuple[str, str, int | None]:
    """Who saw the call, how they were joined, and what adding them up would claim."""
    standing = evidence.standing
    if not standing[1:]:
        return standing[0].source, "single", standing[0].counts.total_tokens
    named = [o for o in standing if o.call_key != evidence.generation_key]
    joins = ["id"] if len(named) > 1 else []
    joins += [evidence.pairing] if evidence.pairing else []
    # A span that came by two routes is still one record.
    totals = {o.file_key or o.span or o.observation_id: o.counts.total_tokens for o in standing}
    known = [total for total in totals.values() if total is not None]
    sources = "+".join(sorted({o.source for o in standing}))
    return sources, "+".join(joins), sum(known) if known else None
