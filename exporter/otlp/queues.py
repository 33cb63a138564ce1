"""The store as a queue: what to send next, and the bookmark of how far a route has come."""

import secrets
import time
from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

import msgspec
from msgspec.structs import replace

from buddyledger.model.keys import key_of, lookup_of
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call, Observation
from buddyledger.store.ledger import Ledger
from buddyledger.store.tables import outbox
from buddyledger.store.tables.backlog import kept_among
from buddyledger.store.tables.outbox import Horizon
from buddyledger.store.withheld import BRANCHES, Withheld

# A permission prompt can hold back a call's transcript line for about this long.
SETTLE_MS = 600_000
# Old calls too are still changing while a scan or an import brings in their other records.
QUIET_SECONDS = 5.0
_RECHECK_MS = 30_000
# Gives the calls as they would be without the observations that the policy keeps out.
Restrict = Callable[[Ledger, list[Call], Policy], list[Call]]


class Bookmark(msgspec.Struct, frozen=True):
    arrival: int = 0
    ended_ms: int = 0  # For calls: with `arrival`, the horizon that is done.
    policy: str = ""  # For calls: the rules and policy under which it was done.
    passed_over: frozenset[str] = frozenset()  # The settings that kept any observation back.
    refused: int = 0
    refusal: str = ""
    # The rest is for observations.
    stream: str = ""  # The id of this pass through the store.
    told: int = 0  # The end of the last stretch that the hub was told of.
    repeat_through: int = 0  # Up to here, the hub had acknowledged the records once before.

    def back_to(self, arrival: int) -> "Bookmark":
        """The bookmark for a hub that has lost the records after `arrival`."""
        acknowledged = max(self.arrival, self.repeat_through)
        arrival = 0 if self.refused else arrival  # So that the refusals are counted anew.
        return replace(self, arrival=arrival, told=arrival, refused=0, repeat_through=acknowledged)


class Route(NamedTuple):
    """What is forwarded, and where to. A store keeps a bookmark for each route."""

    mode: Literal["observations", "calls"]
    url: str

    @property
    def number(self) -> int:
        return lookup_of(key_of(self.mode, self.url))

    @property
    def fact(self) -> str:
        return f"forward {self.mode} {self.url}"

    def bookmark(self, facts: dict[str, str]) -> Bookmark:
        return msgspec.json.decode(facts.get(self.fact, "{}"), type=Bookmark)

    def unsent_sql(self, facts: dict[str, str]) -> str:
        """The condition for a call that is new or changed since it last went."""
        if self.mode == "calls":
            return outbox.unsent_sql(self.number)
        return outbox.changed_sql(self.bookmark(facts).arrival)

    def keep(self, ledger: Ledger, bookmark: Bookmark) -> None:
        """Store the bookmark. Call this within a transaction."""
        ledger.set_fact(self.fact, msgspec.json.encode(bookmark).decode())


class Head(NamedTuple):
    """The store's last arrival number, and the rules and policy that it counts by."""

    arrival: int
    rules: str  # The version of the rules of reconciliation.
    policy: Policy  # What may go. It changes without a restart.
    withheld: Withheld = Withheld()  # Its products are left out of `policy` too.


class Delivery(msgspec.Struct):
    """Records to send, and the bookmark to keep once the destination has acknowledged them."""

    records: list[Observation] | list[Call]
    bookmark: Bookmark
    covers: list[Call] = []  # `records`, and the calls among them that were sent earlier.
    last: Call | None = None  # Where the round goes on. It may be one that is withheld.


class Queue(Protocol):
    def peek(self, ledger: Ledger, head: Head, bookmark: Bookmark, count: int) -> Delivery | None:
        """At most `count` records, or None when there is nothing to do."""

    def remove(self, ledger: Ledger, delivery: Delivery) -> None:
        """Called within the transaction that keeps the delivery's bookmark."""

    def restart(self) -> None:
        """Forget what is held in memory, and go on from the bookmark."""


class _Settling:
    """Says which records have been in the store, and which calls over, for long enough."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._arrivals: deque[tuple[float, int]] = deque()  # When each was first seen as the last.
        self._quiet_arrival = 0

    def horizon(self, last: int) -> Horizon:
        now, seen = self._clock(), self._arrivals
        if last != (seen[-1][1] if seen else self._quiet_arrival):
            seen.append((now, last))
        # A clock that was set back must not hold everything up.
        while seen and abs(now - seen[0][0]) >= QUIET_SECONDS:
            self._quiet_arrival = seen.popleft()[1]
        return Horizon(self._quiet_arrival, int(now * 1000) - SETTLE_MS)


class ObservationQueue:
    """Observations in order of arrival. A changed one arrives anew, and a hub ignores a repeat."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._settling = _Settling(clock)

    def peek(self, ledger: Ledger, head: Head, bookmark: Bookmark, count: int) -> Delivery | None:
        policy, withheld, settled = head.policy, head.withheld, self._settling.horizon(head.arrival)
        if bookmark.passed_over - policy.obstacles() - withheld.obstacles():
            return Delivery([], Bookmark())  # Something may go now that could not, so start over.
        if not bookmark.stream:
            # If the hub lacks what lies before the bookmark, its response will name the gap.
            stream = secrets.token_hex(8)
            return Delivery([], replace(bookmark, stream=stream, told=bookmark.arrival))
        if head.arrival <= bookmark.arrival:
            return None
        if bookmark.arrival < bookmark.repeat_through:
            count = min(count, bookmark.repeat_through - bookmark.arrival)
        through = min(bookmark.arrival + count, head.arrival)
        found = ledger.observations_after(bookmark.arrival, through - bookmark.arrival)
        kept = kept_among(ledger, [lookup_of(o.call_key) for o in found], withheld)
        due, obstacles = [], set(bookmark.passed_over)
        for o in found:
            lookup = lookup_of(o.call_key)
            if not policy.admits(o):
                obstacles.add(policy.obstacle(o))
            elif lookup in kept.unplaced and _may_learn_folder(o, settled):
                through = o.arrival - 1
                break
            elif lookup in kept.unplaced or lookup in kept.excluded:
                obstacles |= withheld.folder_obstacles()
            else:
                due.append(o)
        if withheld.branches and any(o.branch for o in due):
            obstacles.add(BRANCHES)
        reached = replace(bookmark, arrival=through, passed_over=frozenset(obstacles))
        return Delivery(due, reached) if through > bookmark.arrival else None

    def remove(self, ledger: Ledger, delivery: Delivery) -> None:
        pass

    def restart(self) -> None:
        pass


def _may_learn_folder(o: Observation, settled: Horizon) -> bool:
    """Whether to wait for a record's folder. Telemetry often comes before the file with it."""
    is_recent = 0 < o.observed_at - settled.ended_ms < 2 * SETTLE_MS
    return is_recent or o.arrival > settled.arrival


class CallQueue:
    """Each round sends the calls that have settled since the last round and were not sent yet."""

    def __init__(
        self, route: int, restrict: Restrict, clock: Callable[[], float] = time.time
    ) -> None:
        self._route, self._restrict, self._settling = route, restrict, _Settling(clock)
        self.restart()

    def restart(self) -> None:
        self._checked: Horizon | None = None
        self._goal: Horizon | None = None
        self._after: Call | None = None

    def peek(self, ledger: Ledger, head: Head, bookmark: Bookmark, count: int) -> Delivery | None:
        policy = " ".join((head.rules, *head.policy.words(), *sorted(head.withheld.obstacles())))
        if policy != bookmark.policy:
            # Other rules make other calls without any new arrival.
            self.restart()
            return Delivery([], replace(bookmark, arrival=0, ended_ms=0, policy=policy))
        done = Horizon(bookmark.arrival, bookmark.ended_ms)
        settled = self._settling.horizon(head.arrival)
        if self._goal is None:
            if settled.arrival < done.arrival or not self._is_worth_a_round(settled):
                return None
            self._goal = settled
        goal = self._goal
        if calls := outbox.calls_between(ledger, done, goal, self._after, count):
            kept = kept_among(ledger, [lookup_of(c.call_key) for c in calls], head.withheld)
            staying = kept.excluded | kept.unplaced
            free = [call for call in calls if lookup_of(call.call_key) not in staying]
            due = self._restrict(ledger, free, head.policy)
            return Delivery(outbox.unsent(ledger, self._route, due), bookmark, due, calls[-1])
        changed = self._after is not None or goal.arrival != done.arrival
        self._checked, self._goal, self._after = goal, None, None
        reached = replace(bookmark, arrival=goal.arrival, ended_ms=goal.ended_ms)
        return Delivery([], reached) if changed else None

    def remove(self, ledger: Ledger, delivery: Delivery) -> None:
        if delivery.last:
            outbox.mark_sent(ledger, self._route, delivery.covers)
            self._after = delivery.last

    def _is_worth_a_round(self, settled: Horizon) -> bool:
        last = self._checked
        if last is None or last.arrival != settled.arrival:
            return True
        return abs(settled.ended_ms - last.ended_ms) >= _RECHECK_MS
