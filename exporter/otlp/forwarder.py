"""The thread that empties a queue into a link, and waits longer after each failure."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Literal

import duckdb
import msgspec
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
)
from buddyledger.exporter.otlp.result import ExportResult
from buddyledger.exporter.otlp.spans import Stamp, call_span, observation_span
from buddyledger.store import outbox
from buddyledger.store.engine import first_line
from buddyledger.store.ledger import FORGETTING, REBUILDING, Ledger
from buddyledger.store.rows import lookup_of
from buddyledger.usage.fields import key_of
from buddyledger.usage.policy import Policy
from buddyledger.usage.records import Call

log = logging.getLogger(__name__)

BATCH_RECORDS = 500
POLL_SECONDS = 1.0
DRAIN_SECONDS = 5


class Forwarder:
    def __init__(
        self,
        destination: Destination,
        mode: Literal["observations", "calls"],
        stamp: Stamp,
        use_ledger: Callable[[], AbstractContextManager[Ledger]],
        withheld_products: Collection[str],
        restrict: Restrict,
    ) -> None:
        self._url, self._mode, self._stamp = destination.url, mode, stamp
        self._use_ledger, self._withheld_products = use_ledger, withheld_products
        self._route = lookup_of(key_of(mode, destination.url))
        self._fact = f"forward {mode} {destination.url}"
        self._queue: Queue = (
            CallQueue(self._route, restrict) if mode == "calls" else ObservationQueue()
        )
        self._link = Link(destination)
        self._batch_records = BATCH_RECORDS
        self._bookmark = Bookmark()
        self._failure: str | None = None
        self._stopping = threading.Event()
        # A destination that never answers must not keep the process alive.
        self._thread = threading.Thread(target=self._run, name="forwarder", daemon=True)
        self._behind_since: float | None = None
        self.backlog = 0  # Observations that have not had their turn.
        self.counts: Counter[str] = Counter(sent=0, refused=0)

    @property
    def lag_seconds(self) -> float:
        """How long there has been something to send."""
        since = self._behind_since
        return 0.0 if since is None else time.monotonic() - since

    @property
    def trouble(self) -> str | None:
        if self._failure:
            return f"{self._failure} Nothing is lost: it is tried again."
        if self._bookmark.refused:
            return (
                f"{self._url} refused {self._bookmark.refused:,} of the {self._mode} for good "
                f"({self._bookmark.refusal}). They are still in this store: once it would take "
                "them, run `buddyledger service resend`."
            )
        return None

    def start(self) -> None:
        log.info("Forwarding %s to %s.", self._mode, self._url)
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
            answer = self._attempt()
            if answer and answer.taken:
                backoff.reset()
            elif stopping:
                return
            elif answer:
                self._stopping.wait(backoff.next_pause(answer.wait_seconds))
            else:
                self._stopping.wait(POLL_SECONDS)

    def _attempt(self) -> ExportResult | None:
        try:
            answer = self._step()
        except Exception as error:
            self._queue.restart()
            if not isinstance(error, OSError | duckdb.Error) and not self._failure:
                log.exception("Forwarding failed unexpectedly.")
            answer = ExportResult(False, first_line(error))
        failure = None
        if answer and not answer.taken:
            failure = f"Cannot forward to {self._url}: {answer.reason}."
        if failure and failure != self._failure:
            log.warning("%s Trying again.", failure)
        elif self._failure and not failure:
            log.info("Forwarding to %s works again.", self._url)
        self._failure = failure
        return answer

    def _step(self) -> ExportResult | None:
        """Move one delivery. None when there is none."""
        with self._use_ledger() as ledger:
            self._obey_resend(ledger)
            # One snapshot, so that a rebuild cannot begin between the facts and the calls.
            with ledger.transaction():
                facts = ledger.facts()
                if FORGETTING in facts or (REBUILDING in facts and self._mode == "calls"):
                    return None
                rules, *words = facts["policy"].split()
                policy = Policy.from_words(words).excluding(self._withheld_products)
                head = Head(ledger.last_arrival(), rules, policy)
                self._bookmark = msgspec.json.decode(facts.get(self._fact, "{}"), type=Bookmark)
                delivery = self._queue.peek(ledger, head, self._bookmark, self._batch_records)
        self.backlog = head.arrival - self._bookmark.arrival
        if delivery is None:
            self._behind_since = None
            return None
        self._behind_since = self._behind_since or time.monotonic()
        answer = self._send(delivery) if delivery.records else ExportResult(True)
        if answer.blames_batch:
            # If even an empty export is refused, the fault is the set-up's and not a record's.
            if not self._link.send([]).taken:
                return answer
            if len(delivery.records) > 1:
                self._batch_records = len(delivery.records) // 2
                return ExportResult(True)
            answer = ExportResult(True, answer.reason, rejected=1)
        elif answer.taken:
            self._batch_records = min(self._batch_records * 5 // 4 + 1, BATCH_RECORDS)
        if answer.taken:
            # A crash before this commit sends the delivery again.
            self._remove(delivery, answer)
        return answer

    def _send(self, delivery: Delivery) -> ExportResult:
        stamp = self._stamp
        return self._link.send(
            [
                call_span(stamp.on(r)) if isinstance(r, Call) else observation_span(stamp.on(r))
                for r in delivery.records
            ]
        )

    def _remove(self, delivery: Delivery, answer: ExportResult) -> None:
        bookmark, rejected = delivery.bookmark, min(answer.rejected, len(delivery.records))
        if rejected:
            reason = answer.reason or "it gave no reason"
            if not bookmark.refused:
                log.warning("%s refuses some %s for good: %s.", self._url, self._mode, reason)
            bookmark = replace(bookmark, refused=bookmark.refused + rejected, refusal=reason)
        with self._use_ledger() as ledger, ledger.transaction():
            self._queue.remove(ledger, delivery)
            ledger.set_fact(self._fact, msgspec.json.encode(bookmark).decode())
        self._bookmark = bookmark
        self.counts.update(sent=len(delivery.records) - rejected, refused=rejected)

    def _obey_resend(self, ledger: Ledger) -> None:
        if outbox.RESEND in ledger.facts():
            with ledger.transaction():
                outbox.start_again(ledger.db, self._route)
                ledger.set_fact(self._fact, "{}")
            self._queue.restart()
            log.info("Sending everything to %s again.", self._url)
