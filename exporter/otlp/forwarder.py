"""The thread that empties a queue into a link, and waits longer after each failure."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager

import duckdb
from msgspec.structs import replace

from buddyledger.exporter.backoff import Backoff
from buddyledger.exporter.otlp.destination import Destination
from buddyledger.exporter.otlp.link import Link
from buddyledger.exporter.otlp.queues import (
    Bookmark,
    CallQueue,
    Delivery,
    Head,
    ObservationQueue,
    Queue,
    Restrict,
    Route,
)
from buddyledger.exporter.otlp.result import ExportResult
from buddyledger.exporter.otlp.spans import (
    VERSION,
    OutgoingLabels,
    call_span,
    heartbeat_span,
    observation_span,
)
from buddyledger.internal.i18n import _
from buddyledger.model.continuity import Stretch
from buddyledger.model.policy import Policy
from buddyledger.model.records import Call
from buddyledger.store.engine import first_line
from buddyledger.store.ledger import FORGETTING, LOCATED, REBUILDING, Ledger
from buddyledger.store.tables import outbox, repositories
from buddyledger.store.withheld import Withheld

log = logging.getLogger(__name__)

BATCH_RECORDS = 500
POLL_SECONDS = 1.0
DRAIN_SECONDS = 5
# With nothing to send, a sidecar still shows its hub that it lives, and learns of any loss.
FIRST_HEARTBEAT_SECONDS = 1.0
HEARTBEAT_SECONDS = 30.0


class Forwarder:
    def __init__(
        self,
        destination: Destination,
        route: Route,
        machine: str,
        labels: OutgoingLabels,
        use_ledger: Callable[[], AbstractContextManager[Ledger]],
        withheld: Callable[[], Withheld],
        restrict: Restrict,
    ) -> None:
        self.url, self._mode, self._labels = route.url, route.mode, labels
        self._use_ledger, self._withheld = use_ledger, withheld
        self._route, self._machine = route, machine
        self._queue: Queue = (
            CallQueue(route.number, restrict) if route.mode == "calls" else ObservationQueue()
        )
        self._link = Link(destination)
        self._batch_records = BATCH_RECORDS
        self._bookmark = Bookmark()
        self._failure: str | None = None
        self._stopping = threading.Event()
        # A destination that never answers must not keep the process alive.
        self._thread = threading.Thread(target=self._run, name="forwarder", daemon=True)
        self._behind_since: float | None = None
        self._heartbeat_at = time.monotonic() + FIRST_HEARTBEAT_SECONDS
        self._next_rewind_at = 0.0
        self.backlog = 0  # Observations that have not been considered for sending yet.
        self.counts: Counter[str] = Counter(sent=0, refused=0)

    @property
    def lag_seconds(self) -> float:
        """How long there has been something to send."""
        since = self._behind_since
        return 0.0 if since is None else time.monotonic() - since

    @property
    def is_failing(self) -> bool:
        return self._failure is not None

    @property
    def trouble(self) -> str | None:
        if self._failure:
            return _("{failure} Nothing is lost: it is tried again.").format(failure=self._failure)
        if self._bookmark.refused:
            return _(
                "{url} refused {refused:,} of the {mode} for good ({refusal}). They are "
                "still in this store: once it would take them, run `buddyledger service "
                "resend`."
            ).format(
                url=self.url,
                refused=self._bookmark.refused,
                mode=self._mode,
                refusal=self._bookmark.refusal,
            )
        return None

    def start(self) -> None:
        log.info("Forwarding %s to %s.", self._mode, self.url)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(DRAIN_SECONDS)
        self._link.close()

    def _run(self) -> None:
        backoff = Backoff()
        while True:
            # Read first, so that the last step starts after the last batch was stored.
            stopping = self._stopping.is_set()
            result = self._attempt()
            if result and result.taken:
                backoff.reset()
            elif stopping:
                return
            elif result:
                self._stopping.wait(backoff.next_pause(result.wait_seconds))
            else:
                self._stopping.wait(POLL_SECONDS)

    def _attempt(self) -> ExportResult | None:
        try:
            result = self._step()
        except Exception as error:
            self._queue.restart()
            if not isinstance(error, OSError | duckdb.Error) and not self._failure:
                log.exception("Forwarding failed unexpectedly.")
            result = ExportResult(False, first_line(error))
        failure = None
        if result and not result.taken:
            failure = _("Cannot forward to {url}: {reason}.").format(
                url=self.url, reason=result.reason
            )
        if failure and failure != self._failure:
            log.warning("%s Trying again.", failure)
        elif self._failure and not failure:
            log.info("Forwarding to %s works again.", self.url)
        self._failure = failure
        return result

    def _step(self) -> ExportResult | None:
        """Send one delivery, or a heartbeat. Returns None if there was nothing to send."""
        withheld = self._withheld()
        with self._use_ledger() as ledger:
            self._obey_resend(ledger)
            # One snapshot, so that a rebuild cannot begin between the facts and the calls.
            with ledger.transaction():
                facts = ledger.facts()
                if self._must_wait(facts, withheld):
                    return None
                rules, *words = facts["policy"].split()
                policy = Policy.from_words(words).excluding(withheld.products)
                head = Head(ledger.last_arrival(), rules, policy, withheld)
                self._bookmark = self._route.bookmark(facts)
                delivery = self._queue.peek(ledger, head, self._bookmark, self._batch_records)
                if delivery and delivery.records:
                    repositories.name_projects(ledger, delivery.records)
                    for record in delivery.records if withheld.branches else ():
                        record.branch = None
        self.backlog = head.arrival - self._bookmark.arrival
        if delivery is None:
            self._behind_since = None
            return self._heartbeat()
        self._behind_since = self._behind_since or time.monotonic()
        result = self._send(delivery) if delivery.records else ExportResult(True)
        if result.blames_batch:
            # If even an empty export is refused, the fault is the set-up's and not a record's.
            if not self._link.send([]).taken:
                return result
            if len(delivery.records) > 1:
                self._batch_records = len(delivery.records) // 2
                return ExportResult(True)
            result = ExportResult(True, result.reason, rejected=1)
        elif result.taken:
            if delivery.records:
                delivery.bookmark = replace(delivery.bookmark, told=delivery.bookmark.arrival)
                self._heartbeat_at = time.monotonic() + HEARTBEAT_SECONDS
            self._batch_records = min(self._batch_records * 5 // 4 + 1, BATCH_RECORDS)
        if result.taken:
            # A crash before this commit sends the delivery again.
            self._remove(delivery, result)
        return result

    def _must_wait(self, facts: dict[str, str], withheld: Withheld) -> bool:
        """Whether the store cannot yet say what may be sent."""
        if FORGETTING in facts:
            return True
        if withheld.folders:
            # Repositories are looked up only after a rebuild. Until then, a worktree of an
            # excluded one looks like any other folder.
            return REBUILDING in facts or LOCATED not in facts
        return REBUILDING in facts and self._mode == "calls"

    def _heartbeat(self) -> ExportResult | None:
        if (
            self._mode == "calls"
            or self._stopping.is_set()
            or time.monotonic() < self._heartbeat_at
        ):
            return None
        stretch = self._stretch(self._bookmark.told)
        result = self._link.send([heartbeat_span(self._labels.user, stretch)])
        if result.taken:
            self._heartbeat_at = time.monotonic() + HEARTBEAT_SECONDS
            if result.gap:
                self._remove(Delivery([], self._bookmark), result)
        return result

    def _stretch(self, through: int) -> Stretch:
        done, withheld = self._bookmark, self._withheld()
        products = ",".join(name for name in withheld.agents if name not in withheld.products)
        covered = done.told, through, through <= done.repeat_through
        return Stretch(done.stream, self._machine, *covered, version=VERSION, products=products)

    def _send(self, delivery: Delivery) -> ExportResult:
        labels, stretch = self._labels, self._stretch(delivery.bookmark.arrival)
        return self._link.send(
            [
                call_span(labels.apply(r))
                if isinstance(r, Call)
                else observation_span(labels.apply(r), labels.user, stretch)
                for r in delivery.records
            ]
        )

    def _remove(self, delivery: Delivery, result: ExportResult) -> None:
        bookmark, rejected = delivery.bookmark, min(result.rejected, len(delivery.records))
        if rejected:
            reason = result.reason or _("it gave no reason")
            if not bookmark.refused:
                log.warning("%s refuses some %s for good: %s.", self.url, self._mode, reason)
            bookmark = replace(bookmark, refused=bookmark.refused + rejected, refusal=reason)
        # Calls have no stream, so no response makes them go twice.
        if result.gap and result.gap.stream == bookmark.stream:
            bookmark = self._rewound(bookmark, result.gap.after)
        with self._use_ledger() as ledger, ledger.transaction():
            self._queue.remove(ledger, delivery)
            self._route.keep(ledger, bookmark)
        self._bookmark = bookmark
        self.counts.update(sent=len(delivery.records) - rejected, refused=rejected)

    def _rewound(self, bookmark: Bookmark, held: int) -> Bookmark:
        """The bookmark set back to what the hub holds, at most once a heartbeat.

        Without that limit, a destination which keeps nothing would be sent everything for ever.
        """
        if held >= bookmark.told or time.monotonic() < self._next_rewind_at:
            return bookmark
        self._next_rewind_at = time.monotonic() + HEARTBEAT_SECONDS
        log.warning("%s does not confirm all that it was sent. Sending the rest again.", self.url)
        # The delivery that showed the gap was never lost, so it must not go as a repeat.
        return replace(bookmark, arrival=self._bookmark.arrival).back_to(held)

    def _obey_resend(self, ledger: Ledger) -> None:
        if outbox.RESEND in (facts := ledger.facts()):
            done, anew = self._route.bookmark(facts), Bookmark()
            if self._mode == "observations" and not done.refused:
                anew = replace(done.back_to(0), stream="")
            with ledger.transaction():
                outbox.start_again(ledger, self._route.number)
                self._route.keep(ledger, anew)
            self._queue.restart()
            log.info("Sending everything to %s again.", self.url)
