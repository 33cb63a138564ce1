"""Lists the files under the roots, within bounds and without following a link twice."""

import os
from collections.abc import Iterable, Iterator

import msgspec

from buddyledger.localsources.files import SourceFile, printable, stamp_of, unreadable
from buddyledger.localsources.formats import FORMATS, Format
from buddyledger.localsources.roots import Root
from buddyledger.usage.records import Diagnostic, Source

MAX_DEPTH = 32
MAX_ENTRIES = 2_000_000


class Listing(msgspec.Struct):
    files: list[SourceFile] = []
    problems: list[Diagnostic] = []


def places(roots: Iterable[Root], sources: Iterable[Source]) -> list[tuple[Root, Format, str]]:
    """The folder that each enabled format has under each root, deepest first.

    Where one root lies inside another, the inner one thus claims its own files.
    """
    found = [
        (root, form, os.path.join(root.path, form.folder) if form.folder else root.path)
        for root in roots
        for form in FORMATS.values()
        if form.source in sources and root.kind in form.kinds
    ]
    return sorted(found, key=lambda place: -len(place[2]))


def discover(roots: Iterable[Root], sources: Iterable[Source]) -> Listing:
    listing = Listing()
    visited: set[str] = set()
    for root, form, folder in places(roots, sources):
        if os.path.isdir(folder):
            listing.files += _walk(root, form, folder, visited, listing.problems)
    return listing


def _walk(
    root: Root, form: Format, top: str, visited: set[str], problems: list[Diagnostic]
) -> Iterator[SourceFile]:
    budget = MAX_ENTRIES
    # Each folder with its path free of links, and its names below the top.
    pending: list[tuple[str, str, tuple[str, ...]]] = [(top, os.path.realpath(top), ())]
    while pending:
        folder, real, names = pending.pop()
        if real in visited:
            continue
        visited.add(real)
        if len(names) > MAX_DEPTH:
            message = f"more than {MAX_DEPTH} folders deep"
            problems.append(Diagnostic("not_listed", message, printable(folder)))
            continue
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    budget -= 1
                    if budget < 0:
                        message = f"holds more than {MAX_ENTRIES:,} entries"
                        problems.append(Diagnostic("not_listed", message, printable(top)))
                        return
                    below = (*names, entry.name)
                    try:
                        linked = entry.is_symlink()
                        if linked and not form.may_follow(os.path.realpath(entry.path)):
                            continue
                        if form.wants(below) and entry.is_file():
                            status = entry.stat()
                            yield SourceFile(
                                entry.path,
                                form.source,
                                root,
                                below,
                                status.st_size,
                                stamp_of(status),
                            )
                        elif form.enters(below) and entry.is_dir():
                            target = os.path.join(real, entry.name)
                            if linked:
                                # Last in line, so that a folder is met by its own name first.
                                pending.insert(0, (entry.path, os.path.realpath(target), below))
                            else:
                                pending.append((entry.path, target, below))
                    except FileNotFoundError:
                        continue
                    except OSError as error:
                        if not entry.is_symlink():  # A link to itself hides nothing.
                            problems.append(unreadable(entry.path, error))
        except FileNotFoundError:
            continue
        except OSError as error:
            problems.append(unreadable(folder, error))
