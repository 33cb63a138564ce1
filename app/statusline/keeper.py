"""Keeps the status line's answer current, once a status line has been asked for."""

import logging
import os
import time
from datetime import UTC, datetime

import duckdb
import msgspec

from buddyledger.app.config.locations import PREFIX
from buddyledger.app.config.settings import ABOUT, Settings
from buddyledger.app.result_cache import files
from buddyledger.internal.files import stamp_of
from buddyledger.model.errors import UserError
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.status import status
from buddyledger.store import layout
from buddyledger.store.engine import first_line
from buddyledger.store.published.manifest import MANIFEST
from buddyledger.store.published.reader import open_published

log = logging.getLogger(__name__)

_VARIABLES = [PREFIX + name.upper() for name in Preferences.__struct_fields__ if name in ABOUT]


class StatusKeeper:
    def __init__(self) -> None:
        self._lock: int | None = None
        self._inputs: object = None
        self._valid_until = 0.0
        self._failed = False

    def keep(self, settings: Settings, read_at: float | None) -> None:
        """Call this when all is published. `read_at` is None until a scan has finished."""
        if not self._inputs and not (settings.folder / layout.LAST_STATUS).exists():
            return
        try:
            self._keep(settings, read_at)
            self._failed = False
        except (OSError, duckdb.Error, UserError) as error:
            if not self._failed:
                log.warning("The status line works out its own figures: %s", first_line(error))
            self._failed, self._valid_until = True, 0
            self.close()

    def _keep(self, settings: Settings, read_at: float | None) -> None:
        path = settings.folder / layout.LAST_SIDECAR_STATUS
        inputs = settings, read_at, stamp_of(os.stat(settings.published / MANIFEST))
        if inputs != self._inputs or time.time() >= self._valid_until or not path.exists():
            with open_published(settings.published, settings.keep_attributes) as db:
                figures = status(db, settings.preferences(), datetime.now(UTC))
            # By these, a status line with other settings knows that the answer is not for it.
            variables = {name: os.environ.get(name) for name in _VARIABLES}
            figures |= {"read_at": read_at, "config": settings.config, "variables": variables}
            files.write(path, "", msgspec.json.encode(figures))
            self._inputs, self._valid_until = inputs, figures["valid_until"]
        if self._lock is None:
            self._lock = files.hold(settings.folder / layout.STATUS_KEEPING_LOCK)

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
