"""Works out a change or its undoing in memory, so that it can be shown before it is written."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.setup import journal
from buddyledger.app.setup.documents import ABSENT, Document
from buddyledger.app.setup.journal import Edit, Record, Splice
from buddyledger.app.setup.status_command import status_command
from buddyledger.model.errors import UserError
from buddyledger.sdk.client import Client
from buddyledger.sdk.setup import TELEMETRY, Change, Keys, Situation, value_at


class Difference(NamedTuple):
    keys: Keys
    old: Any  # Either may be ABSENT.
    new: Any


class Plan:
    """For one file of one client."""

    def __init__(self, settings: Settings, client: Client, path: Path) -> None:
        assert client.name and client.settings_file
        self._settings = settings
        self._document = document = Document(path, client.settings_file.syntax)
        self._old_text, self._old_values = document.text, document.values
        made = {"made_file": not document.exists, "made_folder": not path.parent.exists()}
        self._record = journal.read(settings.folder).get(str(path)) or Record(client.name)
        if not (self._record.edits and document.exists):
            self._record = Record(client.name, [], **made)
        self._new_edits: list[Edit] = []
        self._touched: list[Keys] = []

    @property
    def former_urls(self) -> tuple[str, ...]:
        return tuple(edit.url for edit in self._record.edits if edit.change == TELEMETRY)

    def make(self, change: Change, url: str) -> None:
        """Raises Declined where the change would override the user's choice."""
        document, grpc_port = self._document, self._settings.grpc_port
        command = status_command(self._settings)
        situation = Situation(
            document.values, os.environ, url, grpc_port, self.former_urls, command
        )
        for whole, value in change.values(situation).items():
            for keys, written in self._steps(whole, value):
                old, text = document.get(keys), document.text
                document.put(keys, written)
                replaced, splice = (
                    [] if old is ABSENT else [old],
                    Splice.between(text, document.text),
                )
                self._new_edits.append(Edit(change.name, url, keys, written, replaced, splice))
            self._touched.append(whole)

    def _steps(self, keys: Keys, value: object) -> Iterator[tuple[Keys, object]]:
        """A missing parent is an edit of its own, so it is undone only if it is empty again."""
        for parent in (keys[:depth] for depth in range(1, len(keys))):
            found = self._document.get(parent)
            if found is ABSENT or found is None:
                yield parent, {}
            elif not isinstance(found, dict):
                where = f"{'.'.join(parent)} in {self._document.path}"
                raise UserError(f"{where} should hold settings by name, but is a single value.")
        if not _same(self._document.get(keys), value):
            yield keys, value

    def unmake(self) -> list[Keys]:
        """Take every edit back, newest first. Returns the values that the user has made theirs."""
        document, theirs = self._document, {}
        for edit in reversed(self._record.edits):
            found = document.get(edit.keys)
            is_ours = _same(found, edit.written)
            if edit.written != {}:
                self._touched.insert(0, edit.keys)
                theirs[edit.keys] = not is_ours and found not in (ABSENT, *edit.replaced)
            if edit.splice and (text := edit.splice.reverse(document.text)) is not None:
                document.take(text)
            elif is_ours:
                document.put(edit.keys, edit.replaced[0] if edit.replaced else ABSENT)
        return [keys for keys, kept in reversed(theirs.items()) if kept]

    def differences(self) -> list[Difference]:
        found = (
            Difference(keys, value_at(self._old_values, keys, ABSENT), self._document.get(keys))
            for keys in dict.fromkeys(self._touched)
            if not any(keys[:depth] in self._touched for depth in range(len(keys)))
        )
        return [difference for difference in found if not _same(difference.old, difference.new)]

    def write(self) -> None:
        """After a crash between the two writes, the journal has edits that match nothing."""
        folder, path = self._settings.folder, self._document.path
        edits = [*self._record.edits, *self._new_edits]
        with journal.locked(folder):
            before = journal.read(folder).get(str(path))
            journal.write(folder, path, msgspec.structs.replace(self._record, edits=edits))
            try:
                self._document.save()
            except (UserError, OSError):
                journal.write(folder, path, before)
                raise

    def write_undone(self) -> None:
        document, record = self._document, self._record
        with journal.locked(self._settings.folder):
            if document.exists and record.made_file and document.text.strip() in ("", "{}"):
                document.delete()
                if record.made_folder:
                    with suppress(OSError):  # The client may have used it since.
                        document.path.parent.rmdir()
            elif document.text != self._old_text:
                document.save()
            journal.write(self._settings.folder, document.path, None)


def _same(a: object, b: object) -> bool:
    """To Python, false equals 0."""
    return type(a) is type(b) and a == b
