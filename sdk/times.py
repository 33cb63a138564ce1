"""The time of a record whose own is bad. Its call was billed, so it still counts."""

import os

from buddyledger.model.errors import BadDetail, InvalidRecord
from buddyledger.model.fields import EARLIEST_MS, LATEST_MS, read_iso_time
from buddyledger.sdk.client import Reading


def file_time(path: str) -> int:
    """A file's modification time in epoch milliseconds, kept in range: an archive can say 1970."""
    return min(max(os.stat(path).st_mtime_ns // 1_000_000, EARLIEST_MS), LATEST_MS - 1)


def read_timestamp(
    stated: object, reading: Reading, last_good: int | None = None
) -> tuple[int, bool]:
    """An observation's `observed_at` and `time_guessed`, from a time in ISO 8601.

    A bad time is noted, and gives way to the last good one or else to the file's time.
    """
    try:
        return read_iso_time(stated, "timestamp"), False
    except InvalidRecord as error:
        reading.skip(BadDetail(str(error)))
        return last_good or file_time(reading.path), True
