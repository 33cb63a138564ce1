"""Answers the question that a command sends with its scan, as the command itself would."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import msgspec

from buddyledger.app.writer.asking import system_zone
from buddyledger.app.writer.requests import Question, Reply
from buddyledger.internal.i18n import speaking
from buddyledger.reports.overview import OverviewQuestion
from buddyledger.reports.report import ReportQuestion
from buddyledger.store.published.reader import open_published

_ASKED = msgspec.json.Decoder(ReportQuestion | OverviewQuestion)
_TURN_SECONDS = 0.1  # The writer's other jobs wait no longer for a slow query.


def with_answer(replies: Iterator[Reply], question: Question, published: Path) -> Iterator[Reply]:
    """Pass on a scan's replies, and add the answer to the last one."""
    for reply in replies:
        if reply.finished and not reply.error and question.system_zone in (None, system_zone()):
            thread = ThreadPoolExecutor(1, "answering")
            answering = thread.submit(_answer, question, published)
            thread.shutdown(wait=False)
            while not wait([answering], _TURN_SECONDS).done:
                yield Reply(reply.progress)
            reply.answer = answering.result()
        yield reply


def _answer(question: Question, published: Path) -> str | None:
    """The answer as JSON, or None after any failure, since no report may stop the sidecar.

    The command then meets the same fault, and reports or repairs it.
    """
    with (
        suppress(Exception),
        speaking(question.language),
        open_published(published, question.attributes) as db,
    ):
        return msgspec.json.encode(_ASKED.decode(question.asked).answer(db)).decode()
    return None
