"""Pairs groups one to one, nearest first, in O(n log n).

Two groups that are each other's nearest are a pair whatever happens elsewhere. So it is enough to
follow each group to its nearest until two point at each other, which takes a few searches a group.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from buddyledger.dedupe.groups import Group
from buddyledger.model.fields import plain_model
from buddyledger.model.pairing import SLACK_MS, Kind, Rule

_ANY = object()
_Entry = tuple[int, str]  # A group's end and key, which settles ties.


def match(
    rule: Rule, groups: Sequence[Group], partners: Mapping[Kind, Sequence[Kind]]
) -> Iterator[tuple[Group, Group]]:
    """`groups` already agree on the rule's counts. `partners` has the kinds that it admits."""
    index = _Index(rule, groups, partners)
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
        self, rule: Rule, groups: Sequence[Group], partners: Mapping[Kind, Sequence[Kind]]
    ) -> None:
        self._rule, self._partners = rule, partners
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
        machines = (None, group.machine) if group.machine else (_ANY,)
        for kind in self._partners[group.kind]:
            for name in ((kind, s, m) for s in sessions for m in machines):
                if entries := self._lists.get(name):
                    best = self._search(group, entries, self._longest_ms[kind], best)
        return self._free.get(best[1])

    def _search(
        self, group: Group, entries: list[_Entry], longest_ms: int, best: tuple[int, str]
    ) -> tuple[int, str]:
        """The distance and key of the nearest that fits, if it beats `best`."""
        end, before, after = group.end_ms, self._rule.reach_ms, self._rule.reach_ms
        if self._rule.times != "any":
            before, after = end - group.start_ms + SLACK_MS, longest_ms + SLACK_MS
        middle = bisect_left(entries, (end, ""))
        for side, limit in ((_earlier(entries, middle), before), (_later(entries, middle), after)):
            for other_end, key in side:
                found = abs(other_end - end), key
                if found[0] > limit or found >= best:
                    break
                if fits(self._rule, group, self._free[key]):
                    best = found
                    break
        return best


def _listed_under(group: Group) -> list[object]:
    sessions = (*(group.sessions or (None,)), _ANY)
    return [(group.kind, s, m) for s in sessions for m in (group.machine, _ANY)]


def _later(entries: list[_Entry], start: int) -> Iterator[_Entry]:
    return (entries[index] for index in range(start, len(entries)))


def _earlier(entries: list[_Entry], stop: int) -> Iterator[_Entry]:
    """Back in time, but those of one moment in the order of their keys."""
    while stop:
        start = bisect_left(entries, (entries[stop - 1][0], ""), hi=stop)
        yield from (entries[index] for index in range(start, stop))
        stop = start


def fits(rule: Rule, a: Group, b: Group) -> bool:
    """What a rule asks beyond kinds, equal counts, sessions, machines and distance."""
    if rule.times == "any":
        return True
    if rule.times == "overlap":
        return a.start_ms <= b.end_ms + SLACK_MS and b.start_ms <= a.end_ms + SLACK_MS
    return (_lies_within(a, b) or _lies_within(b, a)) and not _disagree(a, b)


def _lies_within(inner: Group, outer: Group) -> bool:
    return (
        outer.timed
        and (inner.kind.counts != "whole" or not inner.timed)
        and inner.start_ms >= outer.start_ms - SLACK_MS
        and inner.end_ms <= outer.end_ms + SLACK_MS
    )


def _disagree(a: Group, b: Group) -> bool:
    return any(x and y and x.isdisjoint(y) for x, y in zip(_stated(a), _stated(b), strict=True))


def _stated(group: Group) -> tuple[set[object], ...]:
    standing = [o for member in group.members for o in member.standing]
    output = group.output_tokens or 0
    return (
        set() if group.input_tokens is None else {group.input_tokens},
        {output} if output > 1 else set(),
        {plain_model(name) for o in standing for name in (o.model, o.requested_model) if name},
        {o.turn_id for o in standing if o.turn_id},
    )
