"""The lake as the settings describe it. Without one, none of its code is imported."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar.jobs import Job
from buddyledger.store.engine import Connection
from buddyledger.store.machine import machine_id

if TYPE_CHECKING:
    from buddyledger.exporter.lake.connection import Location

T = TypeVar("T")


def create(settings: Settings) -> Job | None:
    """The job works from the published files, so it never holds up the ledger."""
    if not settings.lake:
        return None
    from buddyledger.exporter.lake.publisher import Publisher
    from buddyledger.exporter.lake.rounds import RoundRequest

    hub = machine_id(settings.folder)
    request = RoundRequest(
        locate(settings),
        str(settings.published),
        hub,
        settings.keep_attributes,
        withheld=settings.withheld,
    )
    return Publisher(request, settings.lake_interval)


def read(settings: Settings, query: Callable[[Connection], T]) -> T:
    from buddyledger.exporter.lake.reader import open_lake

    with open_lake(locate(settings), settings.keep_attributes) as db:
        return query(db)


def locate(settings: Settings) -> "Location":
    from buddyledger.exporter.lake.connection import Location

    location = Location(
        catalog=settings.lake or "",
        data=settings.lake_data or "",
        s3_endpoint=settings.lake_s3_endpoint or "",
        s3_region=settings.lake_s3_region,
        password=settings.lake_password or "",
        s3_key_id=settings.lake_s3_key_id or "",
        s3_secret=settings.lake_s3_secret or "",
    )
    location.check()
    return location
