"""Rule 6: a session's total covers its calls, so only the remainder counts beside them.

A total is a running one for one model. It holds the session's calls from its `started_at` to its
`ended_at`, or to any later time if it has none. The totals of all models that share an
`observed_at` were taken together. Wherever a total is in doubt, more is taken from it and not less.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import astuple

from buddyledger.dedupe.evidence import Evidence, Result
from buddyledger.model.counts import Counts
from buddyledger.model.fields import LATEST_MS
from buddyledger.model.keys import number_of
from buddyledger.model.records import Call, Observation
from buddyledger.model.tombstones import Tombstone

_Figures = list[int]  # The first five of `Counts`, and the searches.


class _Part(NamedTuple):
    """A call, or the remainder of an earlier total. Names are hashes, as a tombstone has them."""

    start_ms: int
    end_ms: int
    sessions: Collection[int | None]  # Those that its records name. None if one names none.
    models: Collection[int | None]  # The one that was asked for comes first.
    figures: _Figures
    forgotten: bool = False
    is_remainder: bool = False


def period_of(total: Observation) -> tuple[int, int]:
    return total.started_at or 0, total.ended_at or LATEST_MS


def sessions_of(evidence: Evidence) -> frozenset[int]:
    """A total that a tool has copied belongs to several."""
    return frozenset(number_of(o.session_id) or 0 for o in evidence.current)


def covers(total: Evidence, call: Call, evidence: Evidence) -> bool:
    """Whether a call of the total's session lies within its time."""
    return bool(_within(total, [_of_call(call, evidence)]))


def cover_sessions(results: list[Result], tombstones: Collection[Tombstone]) -> None:
    """Make each total its remainder. One with nothing left does not count."""
    for sessions, totals, parts in _sessions(results, tombstones):
        for at, together in groupby(totals, key=_taken_at):
            calls, evidence = zip(*together, strict=True)
            within = _within(evidence[0], parts)
            # A source that names another session for a call, or none, does so for the session's
            # other calls too. Those cannot be subtracted, so nothing is left of the total.
            is_clear = all(part.forgotten or sessions.issuperset(part.sessions) for part in within)
            for total, left in zip(calls, _subtract(calls, within), strict=True):
                _set_remainder(total, at, left if is_clear else [0] * len(left))
                models = (number_of(total.model),)
                parts.append(_Part(at, at, (), models, _figures(total), is_remainder=True))


def after_forgotten_calls(results: list[Result], tombstones: Collection[Tombstone]) -> set[int]:
    """The `id` of each total whose last call is forgotten. It would show that call's time."""
    found = set()
    for _, totals, parts in _sessions(results, tombstones) if tombstones else ():
        calls = sorted([p for p in parts if not p.is_remainder], key=lambda part: part.start_ms)
        for total, evidence in totals:
            if (within := _within(evidence, calls)) and within[-1].forgotten:
                found.add(id(total))
    return found


def _taken_at(total: Result) -> int:
    return total[1].current[0].observed_at


def _sessions(
    results: list[Result], tombstones: Collection[Tombstone]
) -> Iterable[tuple[frozenset[int], list[Result], list[_Part]]]:
    """Each session that has totals, with those in order of time, and with its parts."""
    totals: dict[frozenset[int], list[Result]] = defaultdict(list)
    for result in results:
        if result[0].grain == "session":
            totals[sessions_of(result[1])].append(result)
    if not totals:
        return
    parts: dict[int | None, list[_Part]] = {number: [] for own in totals for number in own}
    calls = (_of_call(*r) for r in results if r[0].grain == "call" and r[0].counted)
    forgotten = (_of_tombstone(t) for t in tombstones if t.kind or _is_remainder(t))
    for part in (*calls, *forgotten):
        for number in part.sessions:
            if number in parts:
                parts[number].append(part)
    for sessions, own in totals.items():
        own.sort(key=lambda total: (_taken_at(total), total[0].model or "", total[0].call_key))
        yield sessions, own, list({id(p): p for n in sessions for p in parts[n]}.values())


def _of_call(call: Call, evidence: Evidence) -> _Part:
    # The store finds a call by these times of its records.
    named = [o for o in evidence.current if o.session_id] or evidence.current
    return _Part(
        min([o.started_at or o.observed_at for o in named]),
        max([o.observed_at for o in named]),
        {number_of(o.session_id) for o in evidence.current},
        (number_of(call.requested_model), number_of(call.model)),
        _figures(call),
    )


def _is_remainder(tombstone: Tombstone) -> bool:
    return tombstone.share is not None and tombstone.share.grain == "session"


def _of_tombstone(t: Tombstone) -> _Part:
    cache = t.share.counts[2:] if t.share else (0, 0)
    figures = [figure or 0 for figure in (t.input_tokens, t.output_tokens, *cache, 0, 0)]
    models = sorted(t.models)
    return _Part(t.start_ms, t.end_ms, t.sessions, models, figures, True, _is_remainder(t))


def _figures(call: Call) -> _Figures:
    return [figure or 0 for figure in (*astuple(call.counts)[:5], call.searches)]


def _within(total: Evidence, parts: list[_Part]) -> list[_Part]:
    since, until = period_of(total.current[0])
    return [part for part in parts if part.end_ms >= since and part.start_ms < until]


def _subtract(totals: Iterable[Call], parts: list[_Part]) -> list[_Figures]:
    """What the parts leave of each total.

    A total names the model that was asked for, and a record may name only the one that answered.
    So what no total has room for is taken from the others.
    """
    left = [(number_of(total.model), _figures(total)) for total in totals]
    by_model, excess = dict(left), [0] * 6
    for model, figures in left:
        if by_model[model] is not figures:  # Two machines went on from one copy of the session.
            figures[:] = excess
    # Models whose own total was forgotten. Their calls are in none of the totals that are left.
    gone = {m for part in parts if part.forgotten and part.is_remainder for m in part.models}
    for part in parts:
        own = next((by_model[model] for model in part.models if model in by_model), None)
        if own is not None or gone.isdisjoint(part.models):
            target = excess if own is None else own
            target[:] = [a - b for a, b in zip(target, part.figures, strict=True)]
    for figure, debt in enumerate(excess):
        debt += sum(min(figures[figure], 0) for _, figures in left)
        for _, figures in left:
            room = max(figures[figure], 0)
            figures[figure], debt = max(room + debt, 0), min(room + debt, 0)
    if any(part.forgotten for part in parts):
        for _, figures in left:
            figures[-1] = 0  # A tombstone does not say how many searches were its call's.
    return [figures for _, figures in left]


def _set_remainder(total: Call, at: int, left: _Figures) -> None:
    whole, output, read, written, hour, searches = left
    read = min(read, whole)
    written = min(written, whole - read)
    # An output without an input is the client's estimate for a stream that was cut.
    counts = Counts(whole, output, read, written, min(hour, written) or None)
    total.counts, total.searches = counts if whole else Counts(0, 0), searches or None
    total.started_at, total.match, total.claimed_tokens = at, "remainder", total.counts.total_tokens
    total.left_out = None if whole or searches else "repeat"
