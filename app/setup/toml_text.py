"""Edits TOML through tomlkit, which keeps comments, order and layout."""

import tomllib
from typing import Any

import tomlkit
from tomlkit.items import Table

from buddyledger.sdk.setup import Keys, value_at


def parse(text: str) -> Any:
    return tomllib.loads(text)


def put(text: str, keys: Keys, value: object) -> str:
    """Set a value in a table that exists. Only a table at the top gets a header."""
    document = tomlkit.parse(text)
    parent = value_at(document, keys[:-1])
    parent[keys[-1]] = _inline(value) if keys[:-1] else value
    return tomlkit.dumps(document)


def remove(text: str, keys: Keys) -> str:
    """Remove a value or an empty table. The user's comments on it or in it stay in its place."""
    document = tomlkit.parse(text)
    parent = value_at(document, keys[:-1])
    # Indexing gives a boolean without its comment, but a table in several parts has no `item`.
    item = parent.item(keys[-1]) if hasattr(parent, "item") else parent[keys[-1]]
    lines = [item.trivia.comment] if hasattr(item, "trivia") else []
    lines += item.as_string().split("\n") if isinstance(item, Table) else []
    comments = [line for line in lines if line.lstrip().startswith("#")]
    del parent[keys[-1]]
    old, new = text.split("\n"), tomlkit.dumps(document).split("\n")
    place = next((n for n, line in enumerate(new) if [line] != old[n : n + 1]), len(new) - 1)
    return "\n".join([*new[:place], *comments, *new[place:]])


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table
