"""`GET /metrics`. The ledger's series are worked out once for each snapshot and reader."""

import asyncio
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from aiohttp import web

from buddyledger.internal.instruments import Instrument
from buddyledger.reports import Connection
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.query.snapshot import only_user_of, snapshot_of
from buddyledger.web.pool import QueryPool, Unavailable

_HEADERS = {
    "Content-Type": "text/plain; version=0.0.4; charset=utf-8",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
# A busy hub has a new snapshot at every scrape. Series that took longer than this to work out are
# kept for a multiple of that time, so that scraping takes a bounded share of the machine.
SLOW_SECONDS = 0.5
KEPT_TIMES = 20


class _Series(NamedTuple):
    snapshot: str
    settings_and_day: object
    good_until: float
    text: bytes


class Scrapes:
    def __init__(
        self, preferences: Callable[[], Preferences], instruments: Sequence[Instrument]
    ) -> None:
        self._preferences, self._instruments = preferences, instruments
        self._kept: dict[str | None, _Series] = {}

    def series(self, db: Connection) -> bytes:
        from buddyledger.web import exposition

        preferences, now = self._preferences(), datetime.now(UTC)
        reader, snapshot, started = only_user_of(db), snapshot_of(db), time.monotonic()
        settings_and_day = preferences, now.astimezone(preferences.zone).date()
        kept = self._kept.get(reader)
        is_good = kept and (kept.snapshot == snapshot or started < kept.good_until)
        if not (kept and is_good and kept.settings_and_day == settings_and_day):
            text = exposition.of_ledger(db, preferences, now)
            took = time.monotonic() - started
            good_until = started + took * KEPT_TIMES * (took > SLOW_SECONDS)
            kept = self._kept[reader] = _Series(snapshot, settings_and_day, good_until, text)
        if reader is not None:  # The sidecar's own figures count everyone's records.
            return kept.text
        # Windows end and paces fall while nothing is published, so these are never kept.
        windows = exposition.of_windows(db, preferences, now)
        return kept.text + windows + exposition.of_sidecar(self._instruments)


def add_route(
    app: web.Application,
    connect: Callable[[], Connection],
    preferences: Callable[[], Preferences],
    instruments: Sequence[Instrument],
) -> None:
    # With a pool of its own, a scrape never waits for the page.
    pool, scrapes, lock = QueryPool(connect), Scrapes(preferences, instruments), asyncio.Lock()

    async def respond(request: web.Request) -> web.Response:
        try:
            async with lock:
                if request.transport is None:  # The scraper gave up while it waited.
                    raise Unavailable("busy")
                # Work that outlasts this scrape serves the next.
                body = await pool.run(scrapes.series, is_wanted=lambda: True)
        except Unavailable as error:
            return web.Response(status=503, text=str(error))
        return web.Response(body=body, headers=_HEADERS)

    app.on_shutdown.append(lambda _: pool.close())
    app.router.add_get("/metrics", respond)
