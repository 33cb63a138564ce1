"""Tells the sidecar when a scan is worth making."""

import logging
import os
import threading
from collections.abc import Iterable

import watchfiles

from buddyledger.localsources.discovery import Place

log = logging.getLogger(__name__)


class Watcher:
    """Sets `changed` on the system's file notifications.

    They are only a hint: mounts in WSL and Docker send none, so the sidecar also scans on a timer.
    """

    def __init__(self) -> None:
        self.changed = threading.Event()
        self._folders: list[str] = []
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def follow(self, places: Iterable[Place]) -> None:
        """Watch the folders that exist now. Call this often, since they come and go."""
        folders = []
        for place in places:
            if not any(form.watched for form in place.formats):
                continue
            folder = place.path
            if all(form.folder for form in place.formats):
                folders += [folder] if os.path.isdir(folder) else []
            else:
                # One level down, to keep out of folders that the format never enters.
                _, names, _ = next(os.walk(folder), ("", [], []))
                folders += [os.path.join(folder, n) for n in sorted(names) if place.enters((n,))]
        if folders != self._folders:
            self.close()
            self._folders, self._stop = folders, threading.Event()
            self.changed.set()
            if folders:
                self._thread = threading.Thread(target=self._watch, name="watcher", daemon=True)
                self._thread.start()

    def _watch(self) -> None:
        try:
            for _ in watchfiles.watch(
                *self._folders,
                watch_filter=None,
                debounce=400,
                step=200,
                stop_event=self._stop,
                force_polling=False,
                ignore_permission_denied=True,
            ):
                self.changed.set()
        except (OSError, RuntimeError, ValueError) as error:
            log.warning("File notifications are not available (%s); scanning on a timer.", error)

    def close(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()
