"""How far a scan has come."""

import msgspec


class Progress(msgspec.Struct):
    """What a scan or an import has done so far. `done` and `total` are bytes."""

    files: int = 0
    observations: int = 0
    diagnostics: int = 0
    skipped: int = 0  # The new diagnostics whose records do not count.
    recovered: int = 0  # The paths that could not be read last time, and now can or are gone.
    done: int = 0
    total: int = 0
    listing_seconds: float = 0
