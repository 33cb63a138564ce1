"""Has a running sidecar answer a report's question, so that the command need not load DuckDB.

A slow sidecar, one with other settings, or any failure gives no answer. The command then goes
through `access.Writer`, which shows progress and explains what is wrong.
"""

import time
from contextlib import suppress

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.doorbell import ring
from buddyledger.app.writer.mailbox import RequestFile
from buddyledger.app.writer.requests import Question, Reply, Scan
from buddyledger.internal.i18n import language
from buddyledger.reports.query.selection import Selection
from buddyledger.store import layout

_PATIENCE_SECONDS = 3
_POLL_SECONDS = 0.002
_RING_SECONDS = 0.25  # Ringing again tells whether the sidecar is still there.


def system_zone() -> str:
    """Equal in two processes if their clocks show the same local time for every call."""
    return Selection().local_time()


def ask_sidecar(settings: Settings, asked: msgspec.Struct, listed: str | None) -> Reply | None:
    """The sidecar's reply, whose `answer` covers all that the clients' files hold by now, or None.

    `listed` is the key of the command's listing. A sidecar that has read those files skips a scan.
    """
    if not (settings.folder / layout.DOORBELL).exists():
        return None
    zone = None if settings.timezone else system_zone()
    encoded = msgspec.Raw(msgspec.json.encode(asked))
    question = Question(encoded, settings.keep_attributes, language(), zone)
    with suppress(OSError):
        reply = _finished_reply(settings, Scan(settings.roots(), listed, question))
        if (
            reply
            and reply.answer
            and reply.sidecar
            and reply.sidecar.counting == settings.counting()
            and settings.retention_days in (None, reply.confirmed_days)
        ):
            return reply
    return None


def _finished_reply(settings: Settings, request: Scan) -> Reply | None:
    posted = RequestFile.post(settings.folder, request)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    try:
        while time.monotonic() < deadline and ring(settings.folder, _POLL_SECONDS):
            for _ in range(int(_RING_SECONDS / _POLL_SECONDS)):
                if (reply := posted.read_reply()) and reply.finished:
                    return reply
                time.sleep(_POLL_SECONDS)
    finally:
        posted.discard()
    return None
