"""What the writer does for each kind of request."""

from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb

from buddyledger.app.writer import requests
from buddyledger.app.writer.mailbox import clear_answers
from buddyledger.app.writer.requests import CHOSEN_FILE, Reply, Request
from buddyledger.exporter.otlp.queues import Route
from buddyledger.internal.i18n import N_
from buddyledger.localsources.discovery import Listing
from buddyledger.pipeline import rebuilding
from buddyledger.pipeline.merging import merge_store
from buddyledger.pipeline.pipeline import Pipeline
from buddyledger.store import erasing, retention
from buddyledger.store.backup import export_tables
from buddyledger.store.engine import first_line
from buddyledger.store.staging import staged
from buddyledger.store.tables import forget_queue, outbox
from buddyledger.store.tables.backlog import count_waiting


def erase_now(pipeline: Pipeline) -> bool:
    erasing.erase(pipeline.ledger, pipeline.config.folder, pipeline.config.memory_mb)
    return True


def carry_out(
    pipeline: Pipeline,
    request: Request,
    listing: Listing | None = None,
    erase: Callable[[Pipeline], bool] = erase_now,
) -> Iterator[Reply]:
    """Yields the reply so far between steps, and last the finished one.

    `erase` erases the bytes of forgotten calls, or returns False to be called again later.
    """
    reply, ledger, config = Reply(), pipeline.ledger, pipeline.config

    def catch_up() -> Iterator[Reply]:
        for _ in pipeline.work():
            # Any other command may give up waiting, and read what was last published.
            reply.steps += reply.queued or isinstance(request, requests.Rebuild)
            yield reply

    def publish() -> Iterator[Reply]:
        while not pipeline.publish(anew=request == requests.Publish(anew=True)):
            yield from catch_up()

    if isinstance(request, requests.Backup):
        yield from _back_up(pipeline, staged(config.folder, request.staged))
        return
    if isinstance(request, requests.Rebuild):
        yield reply  # Beginning takes long in a large store.
        rebuilding.begin(ledger, config.policy)
    yield from catch_up()
    match request:
        case requests.Scan(roots, listed) if not listed or listed != pipeline.scanner.listed:
            for reply.progress in pipeline.scan(roots, listing):
                yield reply
        case requests.Take(batch):
            reply.new_by_path = pipeline.take_imported(batch)
        case requests.Rebuild():
            reply.changes = pipeline.changes
        case requests.Resend():
            with ledger.transaction():
                ledger.set_fact(outbox.RESEND, "asked")
        case requests.CountWaiting(route, withheld):
            unsent = Route(*route).unsent_sql(ledger.facts())
            reply.waiting_calls = count_waiting(ledger, unsent, withheld)
        case requests.Merge(name):
            for new in merge_store(pipeline, staged(config.folder, name)):
                reply.progress.observations += new
                reply.steps += 1
                yield reply
        case requests.ConfirmRetention(days):
            retention.confirm(ledger, config.folder, days)
            erasing.hurry(ledger)
        case requests.ForgetAll():
            erasing.hurry(ledger)
            forget_queue.enqueue_all(ledger, config.policy)
            reply.queued = True
            yield reply
        case requests.Forget(name):
            if not (chosen := staged(config.folder, name) / CHOSEN_FILE).exists():
                yield Reply(finished=True, error=N_("The list of calls is gone."))
                return
            erasing.hurry(ledger)
            forget_queue.enqueue_file(ledger, chosen)
            reply.queued = True
            yield reply
    if not isinstance(request, requests.Take):
        yield from publish()
    if reply.queued:
        clear_answers(config.folder)
    try:
        while reply.queued and erasing.is_due(ledger) and not erase(pipeline):
            yield reply
            yield from publish()
    except erasing.NotErased as error:
        reply.error = str(error)
    reply.last_export_ms = int(ledger.facts().get("last_export", 0)) or None
    reply.confirmed_days = retention.confirmed_days(ledger, config.folder)
    reply.finished = True
    yield reply


def _back_up(pipeline: Pipeline, folder: Path) -> Iterator[Reply]:
    try:
        for steps, _ in enumerate(export_tables(pipeline.ledger, folder), 1):
            yield Reply(steps=steps)
    except (OSError, duckdb.OperationalError) as error:
        # The ledger was only read, so this is no reason for a sidecar to refuse exports.
        yield Reply(
            finished=True,
            error=N_("The backup cannot be written: {cause}").format(cause=first_line(error)),
        )
    else:
        yield Reply(finished=True)
