"""The sidecar keeps the status line's result current, once a status line has saved one."""

import logging
import os
import time
from collections.abc import Mapping
from datetime import UTC, datetime

import duckdb
import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.result_cache import files
from buddyledger.app.statusline.question import SHOWN_SETTINGS, question_of
from buddyledger.app.statusline.refresh import products_by_root
from buddyledger.internal.files import stamp_of
from buddyledger.model.errors import UserError
from buddyledger.reports.status import status
from buddyledger.store import layout
from buddyledger.store.engine import first_line
from buddyledger.store.published.manifest import MANIFEST
from buddyledger.store.published.reader import open_published

log = logging.getLogger(__name__)


class StatusKeeper:
    def __init__(self, flags: Mapping[str, str]) -> None:
        """`flags` are those that the sidecar was started with."""
        self._flags = {name: flags[name] for name in SHOWN_SETTINGS if name in flags}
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
            self._failed = True
            self.close()

    def _keep(self, settings: Settings, read_at: float | None) -> None:
        path = settings.folder / layout.LAST_STATUS
        question = question_of(settings.config, bool(settings.timezone), self._flags)
        inputs = question, settings, read_at, stamp_of(os.stat(settings.published / MANIFEST))
        if inputs == self._inputs and time.time() < self._valid_until and path.exists():
            return
        with open_published(settings.published, settings.keep_attributes) as db:
            figures = status(db, settings.preferences(), datetime.now(UTC))
        if self._lock is None:
            self._lock = files.hold(settings.folder / layout.STATUS_LOCK)
        if self._lock is not None:
            known = {"read_at": read_at, "roots": products_by_root(settings), "is_kept": True}
            body = msgspec.json.encode({**figures, **known})
            files.save(path, question, "", body, figures["valid_until"])
            self._inputs, self._valid_until = inputs, figures["valid_until"]

    def close(self) -> None:
        """Release the lock, so that status lines work out their own figures."""
        self._valid_until = 0
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
