"""Calls of the current day, for tests that cannot choose a process's clock."""

import time
from datetime import UTC, datetime

from support import samples

# It is about noon there, so no day, week or month ends during a test.
NOON_ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+}"
MINUTE_AGO = int(time.time() * 1000) - samples.START - 60_000


def line(name, credits, session=samples.SESSION):
    """A call of 110 tokens."""
    return samples.line(name, at=MINUTE_AGO, usage={"credit": credits}, sessionId=session)
