"""The settings of a running sidecar, which follow their file."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from buddyledger.app.config.loading import load
from buddyledger.app.config.settings import Settings
from buddyledger.internal.files import stamp_of
from buddyledger.model.errors import UserError

log = logging.getLogger(__name__)


class LiveSettings:
    def __init__(self, settings: Settings, flags: Mapping[str, str]) -> None:
        self.current, self.roots, self._flags = settings, settings.roots(), flags
        self._stamp = self._read_stamp()
        self.file_is_broken = False

    def reload(self) -> bool:
        """Whether other settings are now in force. A file with a mistake changes nothing."""
        stamp, before = self._read_stamp(), self._stamp
        if stamp == before:
            return False
        self._stamp = stamp
        try:
            settings = msgspec.structs.replace(load(self._flags), data_dir=self.current.data_dir)
            self.current, self.roots = settings, settings.roots()
        except UserError as error:
            log.error("Keeping the earlier settings. %s", error)
            self.file_is_broken = True
            return False
        self.file_is_broken = False
        return True

    def _read_stamp(self) -> str | None:
        with suppress(OSError):
            return stamp_of(os.stat(self.current.config))
        return None
