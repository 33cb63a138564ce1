"""Pairs groups one to one, nearest first, in O(n log n).

Two groups that are each other's nearest are a pair whatever happens elsewhere. So it is enough to
follow each group to its nearest until two point at each other, which takes a few searches a group.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from buddyledger.dedupe.groups import Group, names_of
from buddyledger.model.keys import UNOWNED
from buddyledger.model.pairing import COPY, SLACK_MS, Kind, Rule
from buddyledger.model.policy import Policy

# How long after its forgotten call a record may be dated, unless both name the same session.
_LATE_MS = 600_000
# How far apart two records of one client may put the end of one call.
_SAME_END_MS = 250
_ANY = object()
_Entry = tuple[int, str]  # A group's end and key, which settles ties.


def match(
    rule: Rule, groups: Sequence[Group], partners: Mapping[Kind, Sequence[Kind]], policy: Policy
) -> Iterator[tuple[Group, Group]]:
    """`groups` already agree on the rule's counts. `partners` has the kinds that it admits."""
    if len(groups) == 2:  # Counts seldom repeat, so this is nearly every case.
        a, b = groups
        if b.kind in partners[a.kind] and admits(rule, a, b, policy):
            yield a, b
        return
    index = _Index(rule, groups, partners, policy)
    for first in groups:
        chain = [first] if index.holds(first) else []
        while chain:
            nearest = index.nearest(chain[-1])
            if nearest is None:
                index.remove(chain.pop())
            elif len(chain) > 1 and nearest is chain[-2]:
                pair = chain.pop(), chain.pop()
                index.remove(pair[0])
                index.remove(pair[1])
                yield pair
            else:
                chain.append(nearest)


class _Index:
    """The unpaired groups in order of time, in one list for each kind, session and machine."""

    def __init__(
        self,
        rule: Rule,
        groups: Sequence[Group],
        partners: Mapping[Kind, Sequence[Kind]],
        policy: Policy,
    ) -> None:
        self._rule, self._partners, self._policy = rule, partners, policy
        self._free = {group.key: group for group in groups}
        self._lists: dict[object, list[_Entry]] = defaultdict(list)
        self._longest_ms: dict[Kind, int] = defaultdict(int)
        for group in groups:
            entry, kind = (group.end_ms, group.key), group.kind
            self._longest_ms[kind] = max(self._longest_ms[kind], group.end_ms - group.start_ms)
            for name in _listed_under(group):
                self._lists[name].append(entry)
        for entries in self._lists.values():
            entries.sort()

    def holds(self, group: Group) -> bool:
        return group.key in self._free

    def remove(self, group: Group) -> None:
        del self._free[group.key]
        for name in _listed_under(group):
            entries = self._lists[name]
            del entries[bisect_left(entries, (group.end_ms, group.key))]

    def nearest(self, group: Group) -> Group | None:
        best = (self._rule.reach_ms + 1, "")
        # Never across two known sessions or machines.
        sessions = (None, *group.sessions) if group.sessions else (_ANY,)
        machines = (None, *group.machines) if group.machines else (_ANY,)
        for kind in self._partners[group.kind]:
            for name in ((kind, s, m) for s in sessions for m in machines):
                if entries := self._lists.get(name):
                    best = self._search(group, entries, self._longest_ms[kind], best)
        return self._free.get(best[1])

    def _search(
        self, group: Group, entries: list[_Entry], longest_ms: int, best: tuple[int, str]
    ) -> tuple[int, str]:
        """The distance and key of the nearest entry that the rule admits, if it beats `best`."""
        end, before, after = group.end_ms, self._rule.reach_ms, self._rule.reach_ms
        if self._rule.times != "any":
            before, after = end - group.start_ms + SLACK_MS, longest_ms + SLACK_MS
        middle = bisect_left(entries, (end, ""))
        for side, limit in ((_earlier(entries, middle), before), (_later(entries, middle), after)):
            for other_end, key in side:
                found = abs(other_end - end), key
                if found[0] > limit or found >= best:
                    break
                if admits(self._rule, group, self._free[key], self._policy):
                    best = found
                    break
        return best


def _listed_under(group: Group) -> list[object]:
    sessions = (*(group.sessions or (None,)), _ANY)
    machines = (*(group.machines or (None,)), _ANY)
    return [(group.kind, s, m) for s in sessions for m in machines]


def _later(entries: list[_Entry], start: int) -> Iterator[_Entry]:
    return (entries[index] for index in range(start, len(entries)))


def _earlier(entries: list[_Entry], stop: int) -> Iterator[_Entry]:
    """The entries before `stop`, latest first. Those of one moment are in the order of keys."""
    while stop:
        start = bisect_left(entries, (entries[stop - 1][0], ""), hi=stop)
        yield from (entries[index] for index in range(start, stop))
        stop = start


def admits(rule: Rule, a: Group, b: Group, policy: Policy) -> bool:
    """Whether a rule would pair two groups of admitted kinds and equal counts, were they alone."""
    return (
        abs(a.end_ms - b.end_ms) <= rule.reach_ms
        and not (a.sessions and b.sessions and a.sessions.isdisjoint(b.sessions))
        and not (a.machines and b.machines and a.machines.isdisjoint(b.machines))
        and ((a.owner == b.owner != UNOWNED and rule is not COPY) or _owners_fit(rule, a, b))
        and (a.forgotten == b.forgotten or _surely_one_call(rule, a, b))
        and (rule.times == "any" or _times_fit(rule, a, b, policy))
    )


def _owners_fit(rule: Rule, a: Group, b: Group) -> bool:
    """Whether a rule pairs two groups that are not known to be one user's."""
    if rule is COPY:
        both_live = not (a.forgotten or b.forgotten)
        return both_live and a.owner != b.owner and UNOWNED not in (a.owner, b.owner)
    if UNOWNED not in (a.owner, b.owner):
        return False
    for one, other in ((a, b), (b, a)):
        if one.sent_by and (other.forgotten or other.owner in (*one.sent_by, UNOWNED)):
            return False
    if not (a.sessions.isdisjoint(b.sessions) and a.machines.isdisjoint(b.machines)):
        return True
    # Among a whole team's calls, equal counts within a week or overlapping times prove too little.
    if rule.equal:
        return _overlap(a, b)
    return abs(a.end_ms - b.end_ms) <= (
        SLACK_MS if a.kind.client != b.kind.client else _SAME_END_MS
    )


def _surely_one_call(rule: Rule, a: Group, b: Group) -> bool:
    """The stricter condition for pairing with a tombstone, which deletes a record for good.

    A wrong pair of two stored records is mended when a better partner comes. This one cannot be.
    """
    if rule.times == "within" and a.kind.client == b.kind.client:
        # Time is all the evidence, and one client has one clock. A request that failed long before
        # the other's end is an attempt of its own.
        ends_fit = not (a.kind.failed or b.kind.failed) or abs(a.end_ms - b.end_ms) <= _SAME_END_MS
        return ends_fit and (_lies_within(a, b, 0) or _lies_within(b, a, 0))
    one_session = not a.sessions.isdisjoint(b.sessions)
    if a.kind.time_guessed or b.kind.time_guessed:
        return one_session
    earlier, later = (a, b) if a.start_ms <= b.start_ms else (b, a)
    gap_ms = later.start_ms - earlier.end_ms
    return gap_ms <= SLACK_MS or (not later.timed and (gap_ms <= _LATE_MS or one_session))


def _times_fit(rule: Rule, a: Group, b: Group, policy: Policy) -> bool:
    if rule.times == "overlap":
        # A copied line has only the moment of its original, which says nothing of another call.
        has_evidence = rule.equal or all(one.timed for one in (a, b) if one.kind.repeats)
        return bool(has_evidence) and _overlap(a, b)
    return (_lies_within(a, b) or _lies_within(b, a)) and not _disagree(a, b, policy)


def _overlap(a: Group, b: Group) -> bool:
    return a.start_ms <= b.end_ms + SLACK_MS and b.start_ms <= a.end_ms + SLACK_MS


def _lies_within(inner: Group, outer: Group, slack_ms: int = SLACK_MS) -> bool:
    return (
        outer.timed
        and (inner.kind.counts != "whole" or not inner.timed)
        and inner.start_ms >= outer.start_ms - slack_ms
        and inner.end_ms <= outer.end_ms + slack_ms
    )


def _disagree(a: Group, b: Group, policy: Policy) -> bool:
    """Whether both state an input, an output, a model or a turn, and state different ones."""
    stated = zip(_stated(a, policy), _stated(b, policy), strict=True)
    return any(x and y and x.isdisjoint(y) for x, y in stated)


def _stated(group: Group, policy: Policy) -> tuple[frozenset[int], ...]:
    output = group.output_tokens or 0
    inputs = [] if group.input_tokens is None else [group.input_tokens]
    return frozenset(inputs), frozenset([output] if output > 1 else []), *names_of(group, policy)
