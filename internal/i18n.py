"""Messages in the reader's language, from the gettext catalogs in `locales`.

A process speaks English until the command line chooses otherwise. The sidecar, the store's writer
and commands that print JSON or CSV always do, so that what is logged, stored or sent is the same
everywhere. `from_english` translates such text where a person finally reads it.

Keep imports few: `statusline` loads this after every message.
"""

import gettext
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

ENGLISH, CHINESE = "en", "zh_CN"
_LOCALES = os.path.join(os.path.dirname(__file__), "locales")
_PLACEHOLDER = re.compile(r"\{(\w+)[^{}]*\}")
_language = ENGLISH
_in_this_thread: ContextVar[str | None] = ContextVar("language", default=None)


def language() -> str:
    return _in_this_thread.get() or _language


def set_language(name: str) -> None:
    global _language
    _language = name
    # click asks these for its own words. They would follow only the POSIX variables, and setting
    # one of those would also change the language of every program that is started from here.
    vars(gettext).update(
        dgettext=lambda domain, message: _(message),
        dngettext=lambda domain, singular, plural, number: ngettext(singular, plural, number),
    )


@contextmanager
def in_english() -> Iterator[None]:
    """Word messages in English meanwhile, in every thread."""
    global _language
    before, _language = _language, ENGLISH
    try:
        yield
    finally:
        _language = before


@contextmanager
def speaking(name: str) -> Iterator[None]:
    """Word messages in this language meanwhile, in this thread only."""
    token = _in_this_thread.set(name)
    try:
        yield
    finally:
        _in_this_thread.reset(token)


def _(message: str) -> str:
    """The message in the current language. Fill its named placeholders with `format` afterwards."""
    return next((catalog[message] for catalog in _catalogs() if message in catalog), message)


def ngettext(singular: str, plural: str, number: float) -> str:
    """Like `_`, for a message whose English depends on a number. Chinese has one form."""
    found = (catalog[singular, 0] for catalog in _catalogs() if (singular, 0) in catalog)
    return next(found, singular if number == 1 else plural)


def N_(message: str) -> str:
    """Marks a message that stays English for now: a constant, or text that is stored."""
    return message


def from_english(text: str) -> str:
    """Translate lines that were worded in English, by finding the messages that they came from."""
    return "\n".join(map(_reworded, text.split("\n")))


def _reworded(line: str) -> str:
    if language() == ENGLISH or " " not in line:
        return line
    for parts, translation in _templates(language()):
        words, names = parts[::2], parts[1::2]
        if all(word in line for word in words) and (
            match := re.fullmatch("(.*?)".join(map(re.escape, words)), line)
        ):
            # A value may be a message too, such as a cause or a hint.
            values = dict(zip(names, map(_reworded, match.groups()), strict=True))
            return _PLACEHOLDER.sub(r"{\1}", translation).format_map(values)
    first, stop, rest = line.partition(". ")
    if stop and (head := _reworded(f"{first}.")) != f"{first}.":
        return head + _reworded(rest)
    return line


@cache
def _templates(language: str) -> list[tuple[list[str], str]]:
    """Each message, as its words and its placeholders in turn, with its translation.

    Those with the most words come first. One that is nearly all placeholders would fit any line.
    """
    templates = (
        (_PLACEHOLDER.split(message), translation)
        for path in _paths(language)
        for message, translation in _load(path).items()
        if isinstance(message, str)
    )
    found = (t for t in templates if any(" " in words.strip() for words in t[0][::2]))
    return sorted(found, key=lambda template: -len("".join(template[0][::2])))


def _catalogs() -> Iterator[dict[str | tuple[str, int], str]]:
    """Each area's catalog, loaded when those before it lack a message."""
    return map(_load, _paths(language()))


@cache
def _paths(language: str) -> list[str]:
    if language == ENGLISH:
        return []
    folder = os.path.join(_LOCALES, language)
    names = [name for name in os.listdir(folder) if name.endswith(".mo")]
    names.sort(key=lambda name: (name != "statusline.mo", name))  # So that it loads no other.
    return [os.path.join(folder, name) for name in names]


@cache
def _load(path: str) -> dict[str | tuple[str, int], str]:
    with open(path, "rb") as file:
        catalog: dict[str | tuple[str, int], str] = vars(gettext.GNUTranslations(file))["_catalog"]
    del catalog[""]  # The header.
    return catalog
