"""Keeping what steers a terminal out of text of several lines: errors, the log and CSV."""

import logging

from buddyledger.usage.escapes import without_escapes as without_escapes


class LogFormatter(logging.Formatter):
    """The log quotes names, and the answers of other servers."""

    def format(self, record: logging.LogRecord) -> str:
        return without_escapes(super().format(record))
