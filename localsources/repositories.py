"""Which Git repository each working folder belongs to. A worktree belongs to its main one.

The disk is asked first, without running Git. For a folder that is gone, or that was never on this
machine, the answer comes from its path and from the repositories of the other folders.
Folders are named as `read_workplace` names them.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from glob import escape, glob

from buddyledger.internal.files import printable
from buddyledger.sdk.folders import read_workplace

# Where clients and people keep a repository's worktrees within it, such as `.claude/worktrees`.
_INNER_WORKTREE = re.compile(r"(.+?)/\.(?:[\w-]+/)?worktrees/[^/]")
# Clients' folders in the home, whose worktrees carry only their repository's name.
_NAMED_WORKTREES = (
    re.compile(r"(.+/\.codex/worktrees)/[^/]+/([^/]+)"),
    re.compile(r"(.+/\.claude-worktrees)/([^/]+)"),
)
_DRIVE = re.compile("[A-Za-z]:")
_POINTER_BYTES = 8192


def locate(known: Mapping[str, str | None], unseen: Collection[str]) -> dict[str, str | None]:
    """The repository of every folder in `known`, which has them as they were last found.

    Only the `unseen` ones are looked up on the disk. One that is gone keeps its repository.
    """
    # A guess that found no repository of its name is made anew, since one may have come.
    found = {f: None if one == _by_name(f, (), ()) else one for f, one in known.items()}
    disk = _Disk()
    gone = {folder for folder in unseen if not disk.has(folder)}
    for folder in unseen:
        remembered = (found[folder] or _around_worktree(folder)) if folder in gone else None
        found[folder] = remembered or disk.repository_of(folder)
    repositories = set(filter(None, found.values()))
    # Guess only where the disk has not just shown that a folder has no repository.
    doubtful = [f for f in found if not found[f] and (f in gone or f not in unseen)]
    listed = {}
    if not gone.isdisjoint(doubtful):
        listed = {tree: main for main in repositories for tree in _worktrees_of(main)}
    for folder in doubtful:
        found[folder] = _above(folder, listed) or _by_name(folder, repositories, known)
    tops = {folder: one for folder, one in found.items() if one}
    tops |= {one: one for one in tops.values()}
    return found | {folder: _above(folder, tops) for folder in doubtful}


def _above(folder: str, tops: Mapping[str, str]) -> str | None:
    """The repository of the nearest folder in `tops` that is this one or lies above it."""
    return next((tops[one] for one in _upwards(folder) if one in tops), None)


class _Disk:
    """Looks at each folder once, however many working folders lie below it."""

    def __init__(self) -> None:
        self._checked_out_in = cache(_checked_out_in)

    def has(self, folder: str) -> bool:
        path = _path_of(folder)
        return path is not None and os.path.isdir(path)

    def repository_of(self, folder: str) -> str | None:
        if path := _path_of(folder):
            real = _named(os.path.realpath(path))
            return next(filter(None, map(self._checked_out_in, _upwards(real))), None)
        return None


def _checked_out_in(folder: str) -> str | None:
    """The repository whose top, or one of whose worktrees, is this folder."""
    if not (path := _path_of(folder)):
        return None
    git = os.path.join(path, ".git")
    if not os.path.isfile(git):
        return folder if os.path.isdir(git) else None
    # A worktree points to `<main>/.git/worktrees/<name>`. A submodule is a repository of its own.
    above, separator, name = _pointed_to(git, "gitdir:").rpartition("/worktrees/")
    main, _, last = above.rpartition("/")
    if not separator or "/" in name:
        return folder
    # A bare repository is `shop.git`, or a hidden folder within `shop`.
    main = main if last.startswith(".") else above.removesuffix(".git")
    return folder if _is_home(main) else main


def _worktrees_of(repository: str) -> list[str]:
    """A repository's worktrees. Git goes on listing a deleted one until it is pruned."""
    path = _path_of(repository)
    files = glob(os.path.join(escape(path), ".git", "worktrees", "*", "gitdir")) if path else []
    return [_pointed_to(file).removesuffix("/.git") for file in files]


def _pointed_to(file: str, prefix: str = "") -> str:
    """The folder that one of Git's one-line files names. It may be another system's."""
    with suppress(OSError, ValueError), open(file, "rb") as stream:
        line = stream.readline(_POINTER_BYTES).decode("utf-8", "replace")
        target = line.removeprefix(prefix).strip()
        if not _DRIVE.match(target):
            target = os.path.normpath(os.path.join(os.path.dirname(file), target))
        return _named(os.path.realpath(target) if _path_of(_named(target)) else target)
    return ""


def _around_worktree(folder: str) -> str | None:
    match = _INNER_WORKTREE.match(folder)
    return match[1] if match and not _is_home(match[1]) else None


def _by_name(folder: str, repositories: Collection[str], folders: Collection[str]) -> str | None:
    """Guess the repository of a worktree whose path holds only that repository's name.

    It is the one repository of that name, or else the one such folder, or else a made-up path.
    """
    for match in filter(None, (pattern.match(folder) for pattern in _NAMED_WORKTREES)):
        home, ending = match[1], f"/{match[2]}"
        named, others = (
            [one for one in among if one.endswith(ending) and not one.startswith(home)]
            for among in (repositories, folders)
        )
        return (named or others)[0] if len(named or others) == 1 else home + ending
    return None


def _upwards(folder: str) -> Iterator[str]:
    """The folder and those above it, but no home: one under Git holds only its owner's settings."""
    while folder and not _is_home(folder):
        yield folder
        folder = folder.rpartition("/")[0]


def _is_home(folder: str) -> bool:
    return read_workplace(folder).project in ("~", None)


def _named(path: str) -> str:
    return read_workplace(printable(path)).folder or ""


def _path_of(folder: str) -> str | None:
    """A folder's path on this disk. None if it is another system's, or on a slow network share."""
    path = os.path.expanduser(folder) if folder.startswith("~/") else folder
    is_local = bool(_DRIVE.match(path)) if os.name == "nt" else path.startswith("/")
    return path if is_local and not path.startswith("//") and "\0" not in path else None
