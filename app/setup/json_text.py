"""Edits JSON as text, so that comments, order and layout stay. No library in Python does that.

Positions are found in a copy whose comments are blanked out, and so hold for the text itself.
"""

import json
import re
from typing import Any, NamedTuple

from buddyledger.sdk.setup import Keys

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\r\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_TOKEN = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


class _Object(NamedTuple):
    start: int
    members: list[_Member]
    close: int  # Where its closing brace is.

    def member(self, key: str) -> _Member | None:
        """Of repeated keys, the last one counts."""
        return next((member for member in reversed(self.members) if member.key == key), None)


def parse(text: str) -> Any:
    return parse_strictly(_blank_comments(text))


def parse_strictly(text: str) -> Any:
    return json.loads(text) if text.strip() else {}


def put(text: str, keys: Keys, value: object) -> str:
    """Set a value in an object that exists."""
    if not _blank_comments(text).strip():
        text += "{}\n" if not text or text.endswith("\n") else "\n{}\n"
    parent, written = _find(text, keys[:-1]), json.dumps(value, ensure_ascii=False)
    if member := parent.member(keys[-1]):
        return text[: member.value_start] + written + text[member.end :]
    entry = f"{json.dumps(keys[-1], ensure_ascii=False)}: {written}"
    after_comments = len(text[: parent.close].rstrip())
    if not parent.members:
        outer = _indent_at(text, parent.start)
        step = _indent_at(text, _find(text, ()).members[0].start) if keys[:-1] else ""
        entry = f"\n{outer}{step or '  '}{entry}\n{outer}"
        return text[:after_comments] + entry + text[parent.close :]
    last = parent.members[-1]
    if "\n" not in text[parent.start : last.start]:
        return f"{text[: last.end]}, {entry}{text[last.end :]}"
    entry = f"\n{_indent_at(text, last.start)}{entry}"
    return f"{text[: last.end]},{text[last.end : after_comments]}{entry}{text[after_comments:]}"


def remove(text: str, keys: Keys) -> str:
    """Remove a value that exists, unless the user has written a comment inside it."""
    plain, parent = _blank_comments(text), _find(text, keys[:-1])
    member = parent.member(keys[-1])
    if not member or plain[member.start : member.end] != text[member.start : member.end]:
        return text
    before, after = text[: member.start], text[member.end :]
    if member != parent.members[-1]:
        comma = plain.index(",", member.end) - member.end
        after = after[:comma] + after[comma + 1 :]
    elif len(parent.members) > 1:
        comma = plain.rindex(",", 0, member.start)
        before = before[:comma] + before[comma + 1 :]
    elif before[parent.start + 1 :].strip() + after[: parent.close - member.end].strip() == "":
        return text[: parent.start + 1] + text[parent.close :]
    # The line above may end in a comment, so the break before it goes only if another follows.
    if re.match(r"[ \t]*\r?\n", after) or "\n" not in before[len(before.rstrip()) :]:
        return before.rstrip() + after
    return before + after.lstrip(" \t")


def _blank_comments(text: str) -> str:
    def blank(found: re.Match[str]) -> str:
        unclosed = found[0].startswith("/*") and not found[0][2:].endswith("*/")
        return found[0] if found[1] or unclosed else re.sub("[^\n]", " ", found[0])

    return _STRING_OR_COMMENT.sub(blank, text)


def _find(text: str, keys: Keys) -> _Object:
    plain = _blank_comments(text)
    found = _object_at(plain, plain.index("{"))
    for key in keys:
        member = found.member(key)
        assert member
        found = _object_at(plain, member.value_start)
    return found


def _object_at(plain: str, start: int) -> _Object:
    def next_token(position: int) -> int:
        found = _TOKEN.search(plain, position)
        assert found
        return found.start()

    members, position = [], next_token(start + 1)
    while plain[position] != "}":
        key, after_key = _DECODER.raw_decode(plain, position)
        value_start = next_token(after_key)
        _, end = _DECODER.raw_decode(plain, value_start)
        members.append(_Member(key, position, value_start, end))
        position = next_token(end)
    return _Object(start, members, position)


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]
