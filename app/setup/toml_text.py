"""Edits TOML through tomlkit, which keeps comments, order and layout."""

import tomllib
from typing import Any

import tomlkit

from buddyledger.usage.setup import Keys, value_at


def parse(text: str) -> Any:
    return tomllib.loads(text)


def put(text: str, keys: Keys, value: object) -> str:
    """Set a value in a table that exists. Only a table at the top gets a header."""
    document = tomlkit.parse(text)
    parent = value_at(document, keys[:-1])
    parent[keys[-1]] = _inline(value) if keys[:-1] else value
    return tomlkit.dumps(document)


def remove(text: str, keys: Keys) -> str:
    """Remove a value that exists, unless that would take one of the user's comments with it."""
    document = tomlkit.parse(text)
    parent = value_at(document, keys[:-1])
    item = parent.item(keys[-1]) if hasattr(parent, "item") else parent[keys[-1]]
    comment = getattr(getattr(item, "trivia", None), "comment", "")
    if isinstance(item, tomlkit.items.Table) and (comment or "#" in item.as_string()):
        return text
    del parent[keys[-1]]
    edited = tomlkit.dumps(document)
    if not comment:
        return edited
    # The comment stays on the line that the value had.
    lines, old = edited.split("\n"), text.split("\n")
    number = next((n for n, line in enumerate(lines) if line != old[n]), len(lines) - 1)
    return "\n".join([*lines[:number], comment, *lines[number:]])


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table
