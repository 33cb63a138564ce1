"""Reading the settings file, and naming the cause of the mistakes that people make in it."""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from buddyledger.internal.i18n import N_, _
from buddyledger.model.errors import UserError

_THOUSANDS = re.compile(r"\d{1,3}([,，]\d{3})+(\.\d+)?")
_NO_SEPARATORS = N_("Write a number without commas, such as 2000.")
# The first pattern that fits the line names the cause.
_HINTS = (
    (rf"=\s*{_THOUSANDS.pattern}", _NO_SEPARATORS),
    ("[“”‘’「」『』＂＇]", N_("Use plain quotation marks, \" or ', not Chinese or curly ones.")),
    (
        "[＝，［］【】＃．。\u3000０-９]",
        N_("Use plain punctuation, digits and spaces, not full-width."),
    ),
    (r'"[^"]*\\', N_("Write a Windows path in single quotes: 'C:\\Users\\me'.")),
    (r"=\s*(True|False|TRUE|FALSE)\b", N_("Write true and false in small letters.")),
    (r"=\s*[^\s\d\"'\[{+-]", N_("Put text in quotation marks, as in currency = 'CNY'.")),
)
# Settings' names that are also a usual name for something in that table.
_OWN_KEYS = {"attributes": ("user", "host"), "prices": ("currency",)}


def read_file(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(
            _("{path} cannot be read: {cause}.").format(path=path, cause=error.strerror)
        ) from None
    except UnicodeDecodeError:
        raise UserError(
            _("{path} is not UTF-8. Save it with that encoding.").format(path=path)
        ) from None
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(
            _("{path} is not valid TOML: {error}.{hint}").format(
                path=path, error=error, hint=_hint(text, str(error))
            )
        ) from None


def _hint(text: str, message: str) -> str:
    number = re.search(r"at line (\d+)", message)
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().split("\n")[-1]
    line = re.sub(r"\s#.*", "", line)
    return next((f" {_(hint)}" for pattern, hint in _HINTS if re.search(pattern, line)), "")


def value_hint(values: Iterable[object]) -> str:
    """Advice on values that could be parsed but are not of their settings' types."""
    has_commas = any(isinstance(v, str) and _THOUSANDS.fullmatch(v) for v in values)
    return f". {_(_NO_SEPARATORS)}" if has_commas else ""


def misnamed(path: Path) -> Path | None:
    """The settings file under a second ending, which Notepad and TextEdit add and hide."""
    others = (path.with_name(path.name + ending) for ending in (".txt", ".toml", ".rtf"))
    return next((other for other in others if other.is_file()), None)


def refuse_misnamed(path: Path) -> None:
    if not path.exists() and (other := misnamed(path)):
        raise UserError(
            _("{other} is not read. Save it as plain text, named {name}.").format(
                other=other, name=path.name
            )
        )


def refuse_misplaced(path: Path, values: Mapping[str, Any], names: Collection[str]) -> None:
    """Refuse a setting below a heading, which TOML makes a key of that heading's table."""
    for heading, table in _tables(values):
        for key in (key for key, value in table.items() if not isinstance(value, dict)):
            if key in names and key not in _OWN_KEYS.get(heading.strip("[]"), ()):
                raise UserError(
                    _(
                        "{path}: {key} stands below {heading}, so TOML makes it part of that "
                        "table. Move it above the first line in square brackets."
                    ).format(path=path, key=key, heading=heading)
                )


def _tables(values: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield f"[{name}]", value
        elif isinstance(value, list):
            yield from ((f"[[{name}]]", item) for item in value if isinstance(item, dict))
