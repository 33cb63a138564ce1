"""The vocabulary: counts, observations, calls and the providers' dialects.

Nothing here does I/O or reads a clock. The names below are the public Python API (docs/python.md).
"""

from buddyledger.usage.counts import Counts
from buddyledger.usage.errors import InvalidRecord
from buddyledger.usage.responses import Accumulator, Response, read_response

__all__ = ["Accumulator", "Counts", "InvalidRecord", "Response", "read_response"]
