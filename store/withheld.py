"""What stays on this machine when calls are forwarded or written to the lake."""

from pathlib import Path

import msgspec

from buddyledger.model.keys import key_of
from buddyledger.sdk.folders import read_workplace
from buddyledger.store.engine import literal, literals

BRANCHES = "branches"


class Withheld(msgspec.Struct, frozen=True):
    """The settings that keep calls on this machine, and the SQL conditions for such calls.

    A condition reads a call's `product`, `folder` and `repository`, and is never NULL.
    """

    products: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()  # As `folder_names` gives them.
    agents: tuple[str, ...] = ()  # The products whose calls are made in a folder.
    branches: bool = True  # Whether the names of branches stay.

    def of_products(self) -> str:
        return _among(self.products)

    def in_folders(self) -> str:
        """Calls in excluded folders. Case is ignored, as keeping too much is the safer mistake."""
        below = (
            f"starts_with(lower({column}) || '/', lower({literal(f'{top}/')}))"
            for top in self.folders
            for column in ("folder", "repository")
        )
        return f"({' OR '.join(below) or 'false'}) IS TRUE"

    def unplaced(self) -> str:
        """Agents' calls whose folder is unknown. They may have been made in an excluded one."""
        return f"(folder IS NULL AND {_among(self.agents)})" if self.folders else "false"

    def by_folder(self) -> str:
        return f"({self.in_folders()} OR {self.unplaced()})"

    def stays(self) -> str:
        return f"({self.of_products()} OR {self.by_folder()})"

    def folder_obstacles(self) -> set[str]:
        """A word for each excluded folder, which a bookmark can keep without naming it."""
        return {key_of("folder", top) for top in self.folders}

    def obstacles(self) -> set[str]:
        return self.folder_obstacles().union([BRANCHES] if self.branches else [])


def folder_names(paths: tuple[str, ...]) -> tuple[str, ...]:
    """These folders as calls name them: with the home as `~`, and with links resolved or not."""
    forms = {form for path in map(Path, paths) for form in (path, path.resolve())}
    names = {read_workplace(str(form)).folder or "" for form in forms}
    homes = Path.home(), Path.home().resolve()
    holds_home = any(home.is_relative_to(form) for home in homes for form in forms)
    return tuple(sorted(names.union(["~"] if holds_home else [])))


def _among(products: tuple[str, ...]) -> str:
    return f"(product IN ({literals(products) or 'NULL'})) IS TRUE"
