"""How far a scan has come."""

import msgspec


class Progress(msgspec.Struct):
    """What a scan or an import has done so far. `done` and `total` are bytes."""

    files: int = 0
    observations: int = 0
    diagnostics: int = 0
    done: int = 0
    total: int = 0
    listing_seconds: float = 0
