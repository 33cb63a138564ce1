"""One round of publishing, as a program that reads a RoundRequest and prints an Outcome.

A process can be ended at once, where a thread that waits in a database driver cannot. It also
gives its memory back, and cannot take the sidecar down with it.
"""

import os
import sys
import threading
from pathlib import Path

import msgspec

from buddyledger.exporter.lake import upkeep
from buddyledger.exporter.lake.connection import Location, attached
from buddyledger.exporter.lake.sync import sync
from buddyledger.model.errors import UserError
from buddyledger.store.engine import literal
from buddyledger.store.withheld import Withheld

MEMORY_MB = 768


class RoundRequest(msgspec.Struct, frozen=True):
    location: Location
    published: str
    hub: str
    attributes: tuple[str, ...]
    upkeep: bool = True
    withheld: Withheld = Withheld()


class Outcome(msgspec.Struct, frozen=True):
    complete: bool = False
    error: str | None = None


def run(request: RoundRequest) -> Outcome:
    published = Path(request.published)
    try:
        with attached(request.location, writing=True, memory_mb=MEMORY_MB) as db:
            db.execute(f"SET temp_directory = {literal(published.with_name('lake-spill'))}")
            complete = sync(db, published, request.hub, request.attributes, request.withheld)
            if request.upkeep:
                upkeep.tidy_if_due(db, request.hub)
    except (UserError, OSError) as error:
        return Outcome(error=str(error))
    return Outcome(complete)


def _end_with_the_sidecar() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    request = msgspec.json.decode(sys.stdin.buffer.readline(), type=RoundRequest)
    threading.Thread(target=_end_with_the_sidecar, daemon=True).start()
    sys.stdout.buffer.write(msgspec.json.encode(run(request)))


if __name__ == "__main__":
    main()
