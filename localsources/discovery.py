"""Lists the files under the roots, within bounds, and each once however many links lead to it."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from buddyledger.internal.files import printable, stamp_of
from buddyledger.localsources.files import SourceFile, client_fault, unreadable
from buddyledger.model.keys import key_of
from buddyledger.model.records import Diagnostic, Source
from buddyledger.sdk.client import Client, Format, Names, Root
from buddyledger.sdk.databases import database_stamp

MAX_DEPTH = 32
MAX_ENTRIES = 2_000_000


class Listing(NamedTuple):
    files: list[SourceFile]
    problems: list[Diagnostic]
    folders: list[str]  # The folders that were entered, or looked for and not found.

    def key(self) -> str:
        """A hash that changes when a file is added, removed or changed, or a problem does."""
        files = [f"{f.path}\0{f.stamp} {f.root.kind} {f.format.version}" for f in self.files]
        return key_of(self.problems, "\0".join(files))


class Place(NamedTuple):
    """A folder below a root, with the formats that lie in it."""

    path: str
    root: Root
    client: str | None
    formats: list[Format]

    def enters(self, names: Names) -> bool:
        return any(form.enters(names) for form in self.formats)

    def may_follow(self, target: str) -> bool:
        return all(form.may_follow(target) for form in self.formats)


class _Folder(NamedTuple):
    place: Place
    path: str
    real: str  # The path with its links resolved.
    names: Names  # The path's parts below the place.


def find_places(
    clients: Sequence[Client], roots: Iterable[Root], sources: Collection[Source]
) -> list[Place]:
    """The folders under these roots that hold the formats of the enabled `sources`."""
    places: dict[tuple[Root, str], Place] = {}
    formats = [(c.name, form) for c in clients for form in c.formats if form.source in sources]
    for root in roots:
        for client, form in formats:
            if root.kind in form.kinds:
                path = _without_length_limit(os.path.normpath(os.path.join(root.path, form.folder)))
                places.setdefault((root, path), Place(path, root, client, [])).formats.append(form)
    return list(places.values())


def _without_length_limit(path: str) -> str:
    """The path with Windows' long-path prefix, since clients' paths can pass 260 characters."""
    if os.name != "nt" or path.startswith("\\\\?\\"):
        return path
    return f"\\\\?\\UNC{path[1:]}" if path.startswith("\\\\") else f"\\\\?\\{path}"


def discover(places: Iterable[Place]) -> Listing:
    """List the files in these places.

    Links are followed last, so a file that is also reached without one belongs to its own root.
    """
    walk = _Walk()
    # Where one root lies inside another, the inner one is listed first.
    for place in sorted(places, key=lambda place: len(place.path)):
        walk.begin(place)
    walk.run()
    if walk.linked_files:
        claimed = {os.path.realpath(file.path) for file in walk.files}
        targets = {os.path.realpath(file.path): file for file in reversed(walk.linked_files)}
        walk.files += [file for target, file in targets.items() if target not in claimed]
    return Listing(_with_contexts(walk.files, walk.problems), walk.problems, walk.folders)


def _with_contexts(files: list[SourceFile], problems: list[Diagnostic]) -> list[SourceFile]:
    """Add each file's `Format.context` to it and to its stamp, so a new context has it reread."""
    describers: dict[object, Callable[[str], str]] = {}
    described = []
    for file in files:
        if make := file.format.context:
            try:
                if make not in describers:
                    own = file.client, file.format.source
                    paths = [f.path for f in files if (f.client, f.format.source) == own]
                    describers[make] = make(paths)
                context = describers[make](file.path)
            except Exception as error:
                problems.append(client_fault(file.path, file.client, error))
                continue
            file = replace(file, context=context, stamp=f"{file.stamp} {key_of(context)}")
        described.append(file)
    return described


def _found(path: str, place: Place, form: Format, names: Names) -> SourceFile:
    # Not `DirEntry.stat`, whose size and times Windows leaves stale while a file is open.
    status = os.stat(path)
    stamp = database_stamp(path) if form.layout == "database" else stamp_of(status)
    figures = status.st_size, status.st_mtime_ns, stamp
    return SourceFile(path, place.client, form, place.root, names, *figures)


class _Walk:
    def __init__(self) -> None:
        self.files: list[SourceFile] = []
        self.linked_files: list[SourceFile] = []
        self.problems: list[Diagnostic] = []
        self.folders: list[str] = []
        self._pending: deque[_Folder] = deque()
        self._entries: dict[Root, int] = {}

    def begin(self, place: Place) -> None:
        """Queue a place's folder. If the user named a database file as the root, list that file."""
        path = place.path
        self.folders.append(path)
        if not os.path.exists(path):
            return
        try:
            if (real := os.path.realpath(path)) != path and not place.may_follow(real):
                return
            if os.path.isdir(path):
                self.queue(_Folder(place, path, real, ()), os.path.islink(path))
            elif os.path.isfile(path):
                forms = (f for f in place.formats if f.layout == "database" and not f.folder)
                names = (os.path.basename(path),)
                self.linked_files += [_found(path, place, form, names) for form in forms][:1]
        except OSError as error:
            self.problems.append(unreadable(path, error))
        except Exception as error:
            self.problems.append(client_fault(path, place.client, error))

    def queue(self, folder: _Folder, linked: bool) -> None:
        """Folders are taken from the right, so linked ones wait for all the others."""
        (self._pending.appendleft if linked else self._pending.append)(folder)

    def run(self) -> None:
        visited = set()
        while self._pending:
            folder = self._pending.pop()
            if folder.real in visited:
                continue
            visited.add(folder.real)
            if len(folder.names) > MAX_DEPTH:
                self._give_up(folder.path, f"more than {MAX_DEPTH} folders deep")
                continue
            try:
                self._list(folder)
            except FileNotFoundError:
                continue
            except OSError as error:
                self.problems.append(unreadable(folder.path, error))

    def _list(self, folder: _Folder) -> None:
        count = self._entries.get(folder.place.root, 0)
        if count > MAX_ENTRIES:
            return
        with os.scandir(folder.path) as entries:
            for entry in entries:
                count += 1
                if count > MAX_ENTRIES:
                    self._give_up(
                        folder.place.root.path, f"holds more than {MAX_ENTRIES:,} entries"
                    )
                    break
                try:
                    self._take(folder, entry)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    if not entry.is_symlink():  # A link that loops leads to no file.
                        self.problems.append(unreadable(entry.path, error))
                except Exception as error:
                    self.problems.append(client_fault(entry.path, folder.place.client, error))
        self._entries[folder.place.root] = count

    def _take(self, folder: _Folder, entry: os.DirEntry[str]) -> None:
        place, path = folder.place, entry.path
        names, linked = (*folder.names, entry.name), entry.is_symlink()
        if linked and not place.may_follow(os.path.realpath(path)):
            return
        for form in place.formats:
            if form.wants(names) and entry.is_file():
                file = _found(path, place, form, names)
                (self.linked_files if linked else self.files).append(file)
                return
        if place.enters(names) and entry.is_dir():
            real = os.path.realpath(path) if linked else os.path.join(folder.real, entry.name)
            self.folders.append(path)
            self.queue(_Folder(place, path, real, names), linked)

    def _give_up(self, path: str, cause: str) -> None:
        self.problems.append(Diagnostic("not_listed", cause, printable(path)))
