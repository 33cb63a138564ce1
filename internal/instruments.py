"""A figure that the sidecar keeps about itself, for whichever monitoring asks."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Counter(NamedTuple):
    name: str
    description: str
    labels: tuple[str, ...]
    read: Callable[[], Mapping[Any, int]]  # Each count under the tuple of its labels' values.


class Gauge(NamedTuple):
    name: str
    unit: str  # As OpenTelemetry writes it.
    description: str
    read: Callable[[], float]


Instrument = Counter | Gauge
