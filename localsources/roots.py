"""The folders to read: those that the user named, and the clients' usual ones."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.sdk.client import Client, Environment, Root


def find_roots(
    clients: Sequence[Client],
    environment: Environment,
    home: Path,
    chosen: Iterable[tuple[str, str]] = (),
) -> list[Root]:
    """The roots to read, each once. `chosen` has the kind and path of those that the user named."""
    kinds = {kind.name: kind for client in clients for kind in client.roots}
    roots: dict[str, Root] = {}
    for name, given in chosen:
        if check := kinds[name].check:
            check(given)
        root = Root(name, kinds[name].product, _resolve(_meant(clients, name, given)), chosen=True)
        if roots.setdefault(os.path.normcase(root.path), root).kind != name:
            raise UserError(
                _("{given} is set as a root of two products. Keep it for one of them.").format(
                    given=given
                )
            )
    usual = {n: list(map(_resolve, kind.usual(environment, home))) for n, kind in kinds.items()}
    owners = {os.path.normcase(path): name for name, paths in usual.items() for path in paths}
    # A product that is built on another's engine comes later in the list, and sets both variables.
    for name, kind in reversed(kinds.items()):
        paths = usual[name]
        if moved := environment.get(kind.moved_by or ""):
            # For the same reason, a variable that names another's folder does not claim it.
            is_own = owners.get(os.path.normcase(_resolve(moved)), name) == name
            paths = [_resolve(moved)] if is_own else paths
        for path in paths:
            roots.setdefault(os.path.normcase(path), Root(name, kind.product, path))
    return sorted(roots.values(), key=lambda root: list(kinds).index(root.kind))


def _meant(clients: Sequence[Client], kind: str, given: str) -> Path:
    """The root that the user meant: the parent, if the path is a folder such as `projects`."""
    path = Path(os.path.expanduser(given))
    formats = (form for client in clients for form in client.formats if kind in form.kinds)
    folders = {Path(form.folder).parts[0] for form in formats if Path(form.folder).parts}
    is_inner = path.name.lower() in folders and not any(os.path.isdir(path / f) for f in folders)
    return path.parent if is_inner and os.path.isdir(path) else path


def _resolve(path: str | Path) -> str:
    return os.path.realpath(os.path.expanduser(path))
