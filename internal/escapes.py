"""Removes terminal control characters from text of several lines: errors, the log and CSV."""

import logging
import re

# Control characters but the tab and line ends, and those that reorder the text around them.
_STEERING = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def without_escapes(message: object) -> str:
    return _STEERING.sub("?", str(message))


class LogFormatter(logging.Formatter):
    """Removes control characters, since the log quotes names and other servers' responses."""

    def format(self, record: logging.LogRecord) -> str:
        return without_escapes(super().format(record))
