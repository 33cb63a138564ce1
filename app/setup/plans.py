"""Works out a change or its undoing in memory, so that it can be shown before it is written."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from buddyledger.app.config.settings import Settings
from buddyledger.app.setup import installed, journal, managed
from buddyledger.app.setup.documents import ABSENT, Document
from buddyledger.app.setup.journal import Edit, Record, Splice
from buddyledger.app.setup.status_command import is_status_command, status_command
from buddyledger.app.sidecar import address
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.sdk.client import Client
from buddyledger.sdk.setup import STATUS_COMMAND, TELEMETRY, Change, Keys, Situation, value_at


class Difference(NamedTuple):
    keys: Keys
    old: Any  # Either may be ABSENT.
    new: Any


class Plan:
    """One change to one client's file, or the undoing of all of them."""

    def __init__(self, settings: Settings, client: Client, path: Path) -> None:
        assert client.name and client.settings_file
        self._settings, self._file = settings, client.settings_file
        self._document = document = Document(path, client.settings_file.syntax)
        self._old_text, self._old_values = document.text, document.values
        self._record = journal.read(settings.folder).get(str(path)) or Record(client.name)
        self.endpoint = self._record.endpoint
        if not (self._record.edits and document.exists):
            self._record = Record(
                client.name, made_file=not document.exists, made_folder=not path.parent.exists()
            )
        self._new_edits: list[Edit] = []
        self._touched: list[Keys] = []

    @property
    def former_urls(self) -> tuple[str, ...]:
        """Where `setup` has pointed this client before, the latest last."""
        return tuple(edit.url for edit in self._record.edits if edit.change == TELEMETRY)

    def value(self, keys: Keys) -> Any:
        return self._document.get(keys)

    def make(self, change: Change, url: str) -> None:
        """Apply a change in memory. Raises Declined where it would override someone's choice."""
        document, command = self._document, self.value(STATUS_COMMAND)
        situation = self._blank_situation(url)._replace(
            settings=document.values,
            environment=os.environ,
            former_urls=self.former_urls,
            former_status_command=command if is_status_command(command) else None,
        )
        values = change.values(situation)
        if change.name == TELEMETRY:
            managed.refuse_conflicts(self._file, change, situation, values)
        for whole, value in values.items():
            for keys, written in self._steps(whole, value):
                old, text = document.get(keys), document.text
                document.put(keys, written)
                replaced = [] if old is ABSENT else [old]
                splice = Splice.between(text, document.text)
                self._new_edits.append(Edit(change.name, url, keys, written, replaced, splice))
            self._touched.append(whole)

    def _blank_situation(self, url: str) -> Situation:
        command = status_command(self._settings)
        return Situation({}, {}, url, self._settings.grpc_port, status_command=command)

    def _steps(self, keys: Keys, value: object) -> Iterator[tuple[Keys, object]]:
        """The edits that set a value. A new parent is one too, and is undone only once empty."""
        for parent in (keys[:depth] for depth in range(1, len(keys))):
            found = self._document.get(parent)
            if found is ABSENT or found is None:
                yield parent, {}
            elif not isinstance(found, dict):
                where = f"{'.'.join(parent)} in {self._document.path}"
                raise UserError(
                    _("{where} should hold settings by name, but is a single value.").format(
                        where=where
                    )
                )
        if not _same(self._document.get(keys), value):
            yield keys, value

    def adopt_unrecorded(self) -> bool:
        """Take a change as `setup`'s own if the file has all its values. Returns whether any was.

        The journal is in the data folder, so after a restore it may be missing or out of date.
        """
        known = len(self._record.edits)
        for change in self._file.changes:
            for url in address.known_urls(self._settings):
                values = change.values(self._blank_situation(url))
                if change.name == TELEMETRY and url not in repr(values):
                    break  # A mere switch may as well be the user's.
                if all(_is_setups(self.value(keys), value) for keys, value in values.items()):
                    self._record.edits += list(self._missing_edits(change, url, list(values)))
                    break
        return len(self._record.edits) > known

    def _missing_edits(self, change: Change, url: str, written: list[Keys]) -> Iterator[Edit]:
        edits = [edit for edit in self._record.edits if edit.change == change.name]
        if not edits:
            parents = dict.fromkeys(keys[:n] for keys in written for n in range(1, len(keys)))
            yield from (Edit(change.name, url, keys, {}, [], None) for keys in parents)
            yield from (Edit(change.name, url, k, self.value(k), [], None) for k in written)
        # Where there is a record, a value that it lacks was the user's before `setup` ran.
        for keys in written:
            latest = next((e for e in reversed(edits) if e.keys[: len(keys)] == keys), None)
            if latest and not _same(found := self.value(latest.keys), latest.written):
                yield Edit(change.name, url, latest.keys, found, [latest.written], None)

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
                document.set_text(text)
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
        """Write the journal, then the file. A crash between leaves edits that match nothing."""
        folder, document = self._settings.folder, self._document
        edits = [*self._record.edits, *self._new_edits]
        record = msgspec.structs.replace(self._record, edits=edits, endpoint=self.endpoint)
        with journal.locked(folder):
            before = journal.read(folder).get(str(document.path))
            journal.write(folder, document.path, record)
            try:
                if self._new_edits:
                    document.save()
            except (UserError, OSError):
                self._remove_made_folder()
                journal.write(folder, document.path, before)
                raise

    def write_undone(self) -> None:
        document, record = self._document, self._record
        is_empty = document.exists and document.text.strip() in ("", "{}")
        with journal.locked(self._settings.folder):
            if record.made_file and is_empty and not document.has_other_names():
                document.delete()
                self._remove_made_folder()
            elif document.text != self._old_text:
                document.save()
            journal.write(self._settings.folder, document.path, None)

    def _remove_made_folder(self) -> None:
        if self._record.made_folder:
            with suppress(OSError):  # The client may have used it since.
                self._document.path.parent.rmdir()


def files_to_undo(
    settings: Settings, clients: list[Client], *, with_endpoints: bool = True
) -> list[tuple[Client, Path]]:
    """The files in the journal, and those that hold `setup`'s values without a record.

    The journal's paths count, because a variable may have named another folder at the time.
    `with_endpoints` includes the clients that were pointed elsewhere with `--endpoint`.
    """
    records, files = journal.read(settings.folder), []
    for client in clients:
        recorded = {Path(path): r for path, r in records.items() if r.client == client.name}
        files += [
            (client, path) for path, r in recorded.items() if with_endpoints or not r.endpoint
        ]
        if client.settings_file and (path := installed.settings_path(client)) not in recorded:
            with suppress(UserError):  # Nothing says that `setup` wrote to a file that is broken.
                if Plan(settings, client, path).adopt_unrecorded():
                    files.append((client, path))
    return files


def _is_setups(found: object, value: object) -> bool:
    """Whether a file's value is the one that `setup` writes, in any installation."""
    if isinstance(found, dict) and isinstance(value, dict):
        return found.keys() == value.keys() and all(_is_setups(found[k], value[k]) for k in value)
    return _same(found, value) or (is_status_command(found) and is_status_command(value))


def _same(a: object, b: object) -> bool:
    """Equality that tells false from 0."""
    return type(a) is type(b) and a == b
