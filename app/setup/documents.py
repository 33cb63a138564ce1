"""A client's settings file: read, edited in memory, and written back as it was saved."""

import copy
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tomlkit.exceptions import TOMLKitError

from buddyledger.app.setup import json_text, toml_text
from buddyledger.internal.files import replace_file
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.sdk.setup import Keys, value_at

ABSENT: Any = object()
_MAX_BYTES = 2**22
_DRAFT_SUFFIX = ".buddyledger"
_BOM = "\ufeff"


class _Syntax(NamedTuple):
    title: str
    parse: Callable[[str], Any]
    put: Callable[[str, Keys, object], str]
    remove: Callable[[str, Keys], str]


_SYNTAXES = {
    "json": _Syntax("JSON", json_text.parse_strictly, json_text.put, json_text.remove),
    "json with comments": _Syntax("JSON", json_text.parse, json_text.put, json_text.remove),
    "toml": _Syntax("TOML", toml_text.parse, toml_text.put, toml_text.remove),
}


class Document:
    """One settings file.

    Its `text` has no byte order mark, and plain line feeds unless the file mixes its endings.
    """

    def __init__(self, path: Path, syntax: str) -> None:
        self.path, self._syntax = path, _SYNTAXES[syntax]
        self._saved = _read(path)
        self.exists = self._saved is not None
        try:
            text = (self._saved or b"").decode()
        except UnicodeDecodeError:
            raise UserError(
                _("{path} is not UTF-8. Save it with that encoding.").format(path=path)
            ) from None
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
        self.set_text(text.removeprefix(_BOM).replace(self._newline, "\n"))

    def set_text(self, text: str) -> None:
        try:
            values = self._syntax.parse(text)
        except (ValueError, RecursionError) as error:
            raise UserError(
                _("{path} is not valid {title}: {error}.").format(
                    path=self.path, title=self._syntax.title, error=error
                )
            ) from None
        if not isinstance(values, dict):
            raise UserError(_("{path} does not hold a JSON object.").format(path=self.path))
        self.text, self.values = text, values

    def get(self, keys: Keys) -> Any:
        return value_at(self.values, keys, ABSENT)

    def put(self, keys: Keys, value: object) -> None:
        """Set a value whose parent exists, or with ABSENT remove it."""
        # The edited text is parsed again, and is taken only if just this value has changed.
        with suppress(ValueError, RecursionError, TOMLKitError):
            expected = copy.deepcopy(self.values)
            if value is ABSENT:
                del value_at(expected, keys[:-1])[keys[-1]]
                text = self._syntax.remove(self.text, keys)
            else:
                value_at(expected, keys[:-1])[keys[-1]] = value
                text = self._syntax.put(self.text, keys, value)
            if text == self.text:
                return
            if self._syntax.parse(text) == expected:
                self.text, self.values = text, expected
                return
        raise UserError(
            _("{key} cannot be edited safely in {path}.").format(key=".".join(keys), path=self.path)
        )

    def save(self, *, private: bool = False) -> None:
        """Write the text. A symbolic link stays, and the file behind it is written.

        With `private`, only its owner may read the file afterwards.
        """
        self._check_unchanged()
        target = Path(os.path.realpath(self.path))
        data = (self._bom + self.text.replace("\n", self._newline)).encode()
        if self._saved is None:
            target.parent.mkdir(parents=True, exist_ok=True)
            replace_file(target, data, suffix=_DRAFT_SUFFIX)
            return
        if private:
            target.chmod(target.stat().st_mode & stat.S_IRWXU)
        old = target.stat()
        if not (old.st_mode & stat.S_IWUSR and os.access(target, os.W_OK)):
            raise UserError(_("{path} is read-only.").format(path=self.path))
        if self.has_other_names():
            _overwrite(target, self._saved, data)
            return
        replace_file(target, data, stat.S_IMODE(old.st_mode), _DRAFT_SUFFIX)
        if hasattr(os, "chown"):
            with suppress(OSError):  # Only root can have replaced another's file.
                os.chown(target, old.st_uid, old.st_gid)

    def has_other_names(self) -> bool:
        """Whether the file has hard links, which replacing or deleting it would leave behind."""
        return self.path.stat().st_nlink > 1

    def delete(self) -> None:
        self._check_unchanged()
        os.unlink(os.path.realpath(self.path))

    def _check_unchanged(self) -> None:
        if _read(self.path) != self._saved:
            raise UserError(
                _("{path} has changed meanwhile. Run the command again.").format(path=self.path)
            )


def _overwrite(path: Path, old: bytes, new: bytes) -> None:
    """Write in place. If that fails, as on a full disk, the old content is put back."""

    def write(data: bytes) -> None:
        with path.open("r+b") as file:
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())

    try:
        write(new)
    except BaseException:
        write(old)
        raise


def _read(path: Path) -> bytes | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UserError(_("{path} is not a file.").format(path=path))
        if status.st_size > _MAX_BYTES:
            raise UserError(
                _("{path} is larger than {size} MiB.").format(path=path, size=_MAX_BYTES >> 20)
            )
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UserError(
            _("{path} cannot be read: {cause}.").format(path=path, cause=error.strerror)
        ) from None
