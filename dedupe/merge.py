"""Rule 4: one call from its evidence. Each field comes from the record that knows it best."""

from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import astuple

from buddyledger.dedupe.evidence import Evidence
from buddyledger.dedupe.precedence import Ranking, agrees, rank
from buddyledger.model.counts import Counts, contradiction
from buddyledger.model.policy import Policy
from buddyledger.model.records import LABELS, Call, Observation

_labels_of: Any = attrgetter(*LABELS)


def merge(evidence: Evidence, policy: Policy) -> Call:
    """The best record as a call, and then what the others add to it."""
    if len(evidence.current) == 1 and not evidence.superseded:
        best = evidence.current[0]
        call = _as_call(evidence, best, _labels_of(best))
        if best.started_at is not None:
            _take_timing(call, evidence.current)
    else:
        ranking = rank(evidence, policy)
        best = ranking.labels[0]
        call = _merged(evidence, ranking)
    if model := call.model or call.requested_model:
        call.model = policy.plain_model(model)
    call.product = call.product or "api"
    # A copy that does not say whose it is counts in its fork until the original is seen.
    call.session_id = call.session_id or best.copied_into
    return call


def _as_call(evidence: Evidence, o: Observation, labels: Any) -> Call:
    # By position, which is three times as fast as by name.
    return Call(
        evidence.call_id,
        evidence.current[0].call_key,
        o.observed_at,
        o.time_guessed,
        None,  # The duration.
        None,  # The time to the first token.
        o.status or "ok",
        o.counts,
        o.credits,
        o.grain,
        o.source,
        "single",
        False,  # No conflict.
        o.counts.total_tokens,
        o.sender,
        None if o.doubt == "provisional" else o.doubt,
        *labels,
    )


def _merged(evidence: Evidence, ranking: Ranking) -> Call:
    best, *others = ranking.labels
    labels = _labels_of(best)
    for other in others:
        labels = [b if a is None else a for a, b in zip(labels, _labels_of(other), strict=True)]
    call = _as_call(evidence, best, labels)
    if call.user_id is not None or call.attributes is not None:
        _take_owner(call, ranking.owner)
    _take_counts(call, ranking.counts, evidence.superseded)
    _take_sources(call, evidence, ranking.labels)
    if ranking.timing:
        _take_timing(call, ranking.timing)
    elif call.time_guessed and (dated := [o for o in others if not o.time_guessed]):
        call.started_at, call.time_guessed = dated[0].observed_at, False
    if call.left_out and not all(o.doubt for o in others):
        call.left_out = None
    return call


def _take_owner(call: Call, ranked: list[Observation]) -> None:
    call.user_id = next((o.user_id for o in ranked if o.user_id), None)
    merged: dict[str, str] = {}
    for observation in reversed(ranked):
        if observation.attributes:
            merged |= msgspec.json.decode(observation.attributes)
    call.attributes = msgspec.json.encode(merged, order="sorted").decode() if merged else None


def _take_counts(call: Call, ranked: list[Observation], superseded: list[Observation]) -> None:
    """The best record's counts stay whole. Records that agree with them fill in the gaps."""
    counts, credits = ranked[0].counts, ranked[0].credits
    for position, other in enumerate(ranked[1:] + superseded, 1):
        if not agrees(counts, other.counts):
            call.conflict |= position < len(ranked)
            continue
        known = astuple(counts)
        filled = [b if a is None else a for a, b in zip(known, astuple(other.counts), strict=True)]
        if filled != list(known) and not contradiction(fuller := Counts(*filled)):
            counts = fuller
        credits = other.credits if credits is None else credits
    call.counts, call.credits = counts, credits


def _take_timing(call: Call, attempts: list[Observation]) -> None:
    """`attempts` are timed records, the last one first."""
    last = attempts[0]
    call.started_at, call.time_guessed = min([o.started_at or 0 for o in attempts]), False
    call.first_token_ms, call.status = last.first_token_ms, last.status or "ok"
    # Without a status it is a request whose stream is missing, so its end is not the call's.
    if last.status and last.ended_at:
        call.duration_ms = max(last.ended_at - call.started_at, 0)


def _take_sources(call: Call, evidence: Evidence, ranked: list[Observation]) -> None:
    """Who saw the call, how their records were joined, and what adding them up would claim."""
    sources, keys, claims = set(), set(), {}
    for o in reversed(evidence.current):
        sources.add(o.source)
        keys.add(o.call_key)
        claims[o.call_key, o.record] = o.counts.total_tokens  # One span may come by two routes.
    joins = ("id", *evidence.pairings) if len(keys) < len(ranked) else evidence.pairings
    known = [total for total in claims.values() if total is not None]
    call.sources, call.match = "+".join(sorted(sources)), "+".join(joins) or "single"
    call.claimed_tokens = sum(known) if known else None
    keys.remove(call.call_key)
    if keys:
        call.paired_keys = " ".join(sorted(keys))
        traces = [o.call_key for o in ranked if o.source == "trace" and o.call_key in keys]
        call.generation_key = traces[0] if traces else None
