"""One round of publishing, as a program: an Order on standard input, an Outcome on its output.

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
from buddyledger.store.engine import literal
from buddyledger.usage.errors import UserError

MEMORY_MB = 768


class Order(msgspec.Struct, frozen=True):
    location: Location
    published: str
    hub: str
    attributes: tuple[str, ...]
    upkeep: bool = True


class Outcome(msgspec.Struct, frozen=True):
    complete: bool = False
    error: str | None = None


def run(order: Order) -> Outcome:
    published = Path(order.published)
    try:
        with attached(order.location, writing=True, memory_mb=MEMORY_MB) as db:
            db.execute(f"SET temp_directory = {literal(published.with_name('lake-spill'))}")
            complete = sync(db, published, order.hub, order.attributes)
            if order.upkeep:
                upkeep.tidy_if_due(db, order.hub)
    except (UserError, OSError) as error:
        return Outcome(error=str(error))
    return Outcome(complete)


def _end_with_the_sidecar() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Order)
    threading.Thread(target=_end_with_the_sidecar, daemon=True).start()
    sys.stdout.buffer.write(msgspec.json.encode(run(order)))


if __name__ == "__main__":
    main()
