"""Tells the sidecar when a scan is worth making."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress

import watchfiles

from buddyledger.localsources.discovery import Place

log = logging.getLogger(__name__)


class Watcher:
    """Sets `changed` on the system's file notifications.

    They are only a hint: mounts in WSL and Docker send none, so the sidecar also scans on a timer.
    """

    def __init__(self) -> None:
        self.changed = threading.Event()
        self._folders: dict[bool, list[str]] = {}  # By whether they are watched at any depth.
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []

    def follow(self, places: Iterable[Place]) -> None:
        """Watch the folders that exist now. Call this often, since they come and go."""
        folders: dict[bool, list[str]] = {}
        for place in places:
            if any(form.watched for form in place.formats):
                with suppress(Exception):  # The scan reports what a client's `enters` raises.
                    for folder, is_deep in _folders_of(place):
                        folders.setdefault(is_deep, []).append(folder)
        if folders != self._folders:
            self.close()
            self._folders, self._stop = folders, threading.Event()
            self.changed.set()
            self._threads = [
                threading.Thread(target=self._watch, args=item, name="watcher", daemon=True)
                for item in folders.items()
            ]
            for thread in self._threads:
                thread.start()

    def _watch(self, is_deep: bool, folders: list[str]) -> None:
        try:
            for _ in watchfiles.watch(
                *folders,
                watch_filter=None,
                debounce=400,
                step=200,
                stop_event=self._stop,
                force_polling=False,
                recursive=is_deep,
                ignore_permission_denied=True,
            ):
                self.changed.set()
        except (OSError, RuntimeError, ValueError) as error:
            log.warning("File notifications are not available (%s); scanning on a timer.", error)

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()


def _folders_of(place: Place) -> Iterator[tuple[str, bool]]:
    """Each folder to watch, and whether at any depth."""
    folder = place.path
    if not os.path.isdir(folder):
        return
    if all(form.folder for form in place.formats):
        yield folder, True
        return
    # One level down, to keep out of folders that the format never enters.
    _, names, files = next(os.walk(folder), ("", [], []))
    yield from ((os.path.join(folder, n), True) for n in sorted(names) if place.enters((n,)))
    if any(form.wants((name,)) for form in place.formats for name in files):
        yield folder, False
