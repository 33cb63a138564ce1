"""A log's times, which are on the writer's local clock and name no zone."""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime

from buddyledger.sdk import InvalidRecord, read_time

# A line's time as an editor writes it, or in brackets and with slashes as the mirror does.
TIME = re.compile(
    rb"(?:\xef\xbb\xbf)?\[?(\d{4})[-/](\d\d?)[-/](\d\d?)[ T](\d\d?):(\d\d?):(\d\d?)"
    rb"(?:[.,](\d{1,3})\d*)?\]?\s"
)
_TAIL_BYTES = 2**16
_ZONE_STEP_SECONDS = 900
_MAX_OFFSET_SECONDS = 14 * 3600
_MAX_WRITE_DELAY_SECONDS = 5


def _epoch_seconds(time: re.Match[bytes]) -> tuple[float, float]:
    """A line's time in epoch seconds, once taken as UTC and once as this machine's local time."""
    year, month, day, hour, minute, second, milliseconds = map(int, time.groups(b"0"))
    try:
        moment = datetime(year, month, day, hour, minute, second, milliseconds * 1000, UTC)
        return moment.timestamp(), moment.replace(tzinfo=None).timestamp()
    except (ValueError, OverflowError, OSError):
        raise InvalidRecord("bad_time", "the line's time is not a valid one") from None


class Clock:
    """Converts one log's local times to epoch milliseconds.

    The file was last changed when its last line was written, which gives the writer's zone. Where
    that is this machine's zone, or the file's time was lost in a copy, this machine's rules apply,
    since they also know of summer time.
    """

    def __init__(self, path: str) -> None:
        self._offset: int | None = None
        with open(path, "rb") as stream:
            status = os.fstat(stream.fileno())
            stream.seek(max(status.st_size - _TAIL_BYTES, 0))
            lines = stream.read(min(status.st_size, _TAIL_BYTES)).splitlines()
        if last := next(filter(None, map(TIME.match, reversed(lines))), None):
            with suppress(InvalidRecord):
                as_utc, as_local = _epoch_seconds(last)
                ahead = as_utc - status.st_mtime
                offset = round(ahead / _ZONE_STEP_SECONDS) * _ZONE_STEP_SECONDS
                fits = abs(ahead - offset) <= _MAX_WRITE_DELAY_SECONDS
                if fits and abs(offset) <= _MAX_OFFSET_SECONDS:
                    self._offset = None if offset == round(as_utc - as_local) else offset

    def read(self, time: re.Match[bytes]) -> int:
        as_utc, as_local = _epoch_seconds(time)
        seconds = as_local if self._offset is None else as_utc - self._offset
        return read_time(round(seconds * 1000), "the line's time")
