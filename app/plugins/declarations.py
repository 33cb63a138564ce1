"""Refuses a plugin's `Client` that would fail later, where it would take other clients with it."""

import os
import pickle
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from buddyledger.app.plugins.outlines import Outline
from buddyledger.model.records import SOURCES
from buddyledger.sdk.client import Client

_NAME, _KIND = re.compile("[a-z][a-z0-9_.-]{0,63}"), re.compile("[a-z][a-z0-9_]{0,63}")


class BadClient(Exception):
    pass


def check_declaration(client: object, others: Sequence[Client]) -> None:
    """Raises BadClient, or whatever the client's own functions raise."""
    if not isinstance(client, Client):
        raise BadClient("its entry point must name a buddyledger.sdk.Client")
    msgspec.convert(msgspec.to_builtins(Outline.of(client)), Outline)
    products, kinds = [p.name for p in client.products], [kind.name for kind in client.roots]
    if not products:
        raise BadClient("it has no product")
    _check_names("client", [client.name], _NAME, (other.name for other in others))
    _check_names("product", products, _NAME, (p.name for c in others for p in c.products))
    _check_names("kind of root", kinds, _KIND, (kind.name for c in others for kind in c.roots))
    for kind in client.roots:
        if kind.product not in products:
            raise BadClient(f"the root {kind.name} belongs to none of its products")
        list(map(os.path.realpath, kind.usual(os.environ, Path.home())))
    for form in client.formats:
        if not (form.kinds and set(form.kinds) <= set(kinds)):
            raise BadClient(f"the kinds of the format {form.name} are not among its roots")
        if form.source not in SOURCES or form.layout not in ("lines", "document", "database"):
            raise BadClient(f"the format {form.name} has an unknown source or layout")
        if type(form.version) is not int or type(form.folder) is not str:
            raise BadClient(f"the version or the folder of {form.name} has the wrong type")
        try:
            pickle.dumps(form)
        except (pickle.PicklingError, AttributeError):
            raise BadClient(f"the format {form.name} has a lambda or an inner function") from None
    if client.settings_file:
        client.settings_file.path(os.environ, Path.home()).expanduser()


def _check_names(
    noun: str, names: Sequence[str | None], form: re.Pattern[str], taken: Iterable[str | None]
) -> None:
    used = set(taken)
    for name in names:
        if not form.fullmatch(name or ""):
            raise BadClient(f"the name of a {noun} must match {form.pattern}, unlike {name!r}")
        if name in used:
            raise BadClient(f"there is a {noun} {name} already")
        used.add(name)
