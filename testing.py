"""Checks a client against samples of its own files and exports. CONTRIBUTING.md shows its use."""

import os
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from pathlib import Path

import msgspec

from buddyledger import dedupe
from buddyledger.app.plugins.declarations import check_declaration
from buddyledger.app.plugins.guards import guarded
from buddyledger.clients import CLIENTS
from buddyledger.localsources.compressed import ZSTD_SUFFIX
from buddyledger.localsources.discovery import Listing, discover, find_places
from buddyledger.localsources.roots import find_roots
from buddyledger.localsources.scan import Scan
from buddyledger.model.errors import CLIENT_FAULT, HARMLESS
from buddyledger.model.policy import Policy
from buddyledger.model.records import SOURCES, Batch, Call, Cursor
from buddyledger.model.signals import Signal
from buddyledger.receiver.exports import Encoding, Origin, Readers, read_export
from buddyledger.receiver.otlp_protobuf import signal_of
from buddyledger.sdk import Client

__all__ = ["check_client"]

_Path = str | os.PathLike[str]
_STAGES = 8
_COMPARED = ("counts", "credits", "product", "session_id")


def check_client(
    client: Client, home: _Path | None = None, exports: Iterable[_Path] = (), *, secret: str
) -> list[Call]:
    """Read the samples in several ways, and return the calls that count, in order of time.

    `home` holds the client's files as a user's home does, and is not changed. Each of `exports`
    is the body of one OTLP request: JSON if it is named `*.json`, and otherwise protobuf. `secret`
    is text from the samples' prompts and replies.

    Raises AssertionError if a record is skipped, if the secret would be stored, or if the calls
    change with the order of reading, with a second copy, or with files that are still growing.
    """
    check_declaration(client, [other for other in CLIENTS if other.name != client.name])
    client, paths = guarded(client), list(map(Path, exports))
    with tempfile.TemporaryDirectory() as scratch:

        def trial(name: str) -> _Trial:
            return _Trial(client, home, Path(scratch, name), secret)

        plain = trial("plain")
        plain.check_secret_is_in(paths)
        calls = plain.scan().receive(paths).without_diagnostics().calls()
        _require(bool(calls), "the samples hold no call")
        reverse = trial("reverse").receive(paths[::-1]).scan(reverse=True)
        _compare(calls, reverse.calls(), "when the samples are read in reverse")
        again = trial("copy").with_blank_first_lines().scan().receive(paths)
        again.batch.extend(plain.batch)
        _compare(calls, again.calls(), "when a copy is read too, at another path and other lines")
        growing = trial("growing").scan_while_growing().receive(paths)
        _compare(calls, growing.calls(), "when files are read while they are being written")
        trial("torn").with_torn_lines().scan().calls()
    return sorted((call for call in calls if call.counted), key=lambda c: (c.started_at, c.call_id))


class _Trial:
    """One reading of the samples, in a copy of their home."""

    def __init__(self, client: Client, samples: _Path | None, home: Path, secret: str) -> None:
        if samples is not None:
            shutil.copytree(samples, home, copy_function=shutil.copyfile)
        self._client, self._secret = client, secret
        self._places = find_places([client], find_roots([client], {}, home), SOURCES)
        self._home, self.batch = home, Batch()
        self._cursors: dict[str, Cursor] = {}

    def check_secret_is_in(self, exports: Sequence[Path]) -> None:
        files = (path for path in (*self._home.rglob("*"), *exports) if path.is_file())
        is_there = self._secret and any(self._secret.encode() in f.read_bytes() for f in files)
        _require(bool(is_there), "the secret is in no sample, so a leak could not show")

    def scan(self, *, reverse: bool = False) -> "_Trial":
        listing = self._listing()
        self.batch.diagnostics += listing.problems
        for file in sorted(listing.files, key=lambda file: file.path, reverse=reverse):
            states = {path: cursor.state for path, cursor in self._cursors.items()}
            for batch, _ in Scan([file], states, lambda _: self._cursors, "machine", len):
                self._cursors |= {cursor.path: cursor for cursor in batch.cursors}
                self.batch.extend(batch)
        return self

    def receive(self, exports: Sequence[Path]) -> "_Trial":
        readers = Readers([self._client, CLIENTS[-1]])
        for path in exports:
            body = path.read_bytes()
            ways: list[tuple[Encoding, Signal]] = [("json", "traces"), ("json", "logs")]
            if path.suffix != ".json":
                ways = [("protobuf", signal_of(body))]
            for encoding, signal in ways:
                self.batch.extend(read_export(body, encoding, Origin(), readers, signal).batch)
        return self

    def scan_while_growing(self) -> "_Trial":
        """Each file is cut at random places, most of them within a line."""
        chance, whole = random.Random(0), self._contents("lines", "document")
        cuts = {p: sorted(chance.choices(range(len(whole[p]) + 1), k=_STAGES)) for p in whole}
        for stage in range(_STAGES + 1):
            for path, data in whole.items():
                path.write_bytes(data[: cuts[path][stage]] if stage < _STAGES else data)
            self.scan()
        return self

    def with_blank_first_lines(self) -> "_Trial":
        for path, data in self._contents("lines").items():
            path.write_bytes(b"\n" + data)
        return self

    def with_torn_lines(self) -> "_Trial":
        """Each line comes after its own first half, as when a client was killed and wrote again."""
        for path, data in self._contents("lines").items():
            lines = data.split(b"\n")
            path.write_bytes(b"\n".join(line[: len(line) // 2] + b"\n" + line for line in lines))
        return self

    def without_diagnostics(self) -> "_Trial":
        return self._without(lambda code: code not in (*HARMLESS, *self._client.harmless_codes))

    def calls(self) -> list[Call]:
        self._without(lambda code: code == CLIENT_FAULT)
        batch = self.batch
        stored = {
            "an observation": batch.observations,
            "a diagnostic": batch.diagnostics,
            "a reader's state": batch.cursors,
            "a window": batch.windows,
        }
        for noun, records in stored.items():
            _require(not _holds(records, self._secret), f"the secret is in {noun}")
        policy = Policy(model_prefixes=self._client.own_model_prefixes)
        return dedupe.reconcile(batch.observations, policy)

    def _without(self, is_bad: Callable[[str], bool]) -> "_Trial":
        for found in self.batch.diagnostics:
            _require(not is_bad(found.code), f"{found.path}:{found.line or ''}: {found.message}")
        return self

    def _listing(self) -> Listing:
        return discover(self._places)

    def _contents(self, *layouts: str) -> dict[Path, bytes]:
        paths = sorted(Path(f.path) for f in self._listing().files if f.format.layout in layouts)
        return {path: path.read_bytes() for path in paths if path.suffix != ZSTD_SUFFIX}


def _holds(records: object, secret: str) -> bool:
    """Whether any field of the records has the secret, as it is or with JSON's escapes."""
    text = msgspec.json.encode(records)
    return secret.encode() in text or msgspec.json.encode(secret)[1:-1] in text


def _compare(expected: list[Call], found: list[Call], when: str) -> None:
    def figures(calls: list[Call]) -> Counter[tuple[object, ...]]:
        return Counter(attrgetter(*_COMPARED)(call) for call in calls if call.counted)

    before, after = figures(expected), figures(found)
    changes = [f"- {row}" for row in before - after][:3] + [f"+ {r}" for r in after - before][:3]
    _require(not changes, "\n".join([f"the calls change {when}:", *changes]))


def _require(condition: bool, failure: str) -> None:
    if not condition:
        raise AssertionError(failure)
