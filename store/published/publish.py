"""Brings `published/` up to date: immutable Parquet files, and a manifest swapped last.

Each part has a signature of what it should hold. Publishing writes the parts whose signature or
file differs from the manifest's, so it also repairs whatever a crash or damage left behind.
"""

import re
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import duckdb
import msgspec

from buddyledger.internal.files import make_durable, replace_file
from buddyledger.internal.i18n import N_
from buddyledger.model.errors import UserError
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of
from buddyledger.model.users import UserAttributes
from buddyledger.store.engine import first_line, literal
from buddyledger.store.ledger import Ledger
from buddyledger.store.published import costs, periods
from buddyledger.store.published.manifest import FORGOTTEN, MANIFEST, Manifest, PublishedFile
from buddyledger.store.published.threads import THREAD_VIEWS
from buddyledger.store.published.users import with_user_attributes
from buddyledger.store.published.views import TABLES, views_sql
from buddyledger.store.tables import contacts, folders, sessions, tombstones, windows
from buddyledger.usage.pricing.rates import Pricing

# Raise this when the published columns change, and every file is written again.
FORMAT = 3
# How long a reader may go on using a snapshot that has been replaced.
GRACE_SECONDS = 180
# Each writing thread holds a row group or two in memory, and all must fit the default `memory_mb`.
_ROW_GROUP = 8192
_OWN_NAME = re.compile(
    f"({'|'.join((*TABLES, FORGOTTEN))})" + r"(-[\d-]+|-none)?\.[0-9a-f]{8}\.parquet"
)


class NotPublished(UserError):
    """The ledger is unharmed, and readers go on seeing the last snapshot."""


class _Part(NamedTuple):
    table: str
    signature: str
    query: str
    calls: str | None = None  # The condition that selects its calls, which need rates.


def publish(
    ledger: Ledger,
    folder: Path,
    pricing: Pricing,
    attributes: Sequence[str],
    users: UserAttributes | None = None,
    *,
    anew: bool = False,
) -> None:
    try:
        _publish(ledger, folder, pricing, attributes, users or {}, anew)
    except (OSError, duckdb.OperationalError) as error:
        message = N_("The files in {folder} cannot be written: {cause}")
        raise NotPublished(message.format(folder=folder, cause=first_line(error))) from None


def _publish(
    ledger: Ledger,
    folder: Path,
    pricing: Pricing,
    attributes: Sequence[str],
    users: UserAttributes,
    anew: bool,
) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    # Whoever was given the folder to read may read its files.
    mode = folder.stat().st_mode & 0o644
    before = _read_manifest(folder)
    parts = _parts(ledger, pricing.basis, users)
    reusable = {} if anew else before.parts
    files = {k: reusable[k] for k, p in parts.items() if _is_current(folder, reusable.get(k), p)}
    stale = {key: part for key, part in parts.items() if key not in files}
    with _Writing(ledger, folder, mode) as writing:
        # These need no rates, so they are written while the price list loads.
        writing.start({key: part for key, part in stale.items() if not part.calls})
        if conditions := [part.calls for part in stale.values() if part.calls]:
            _resolve_rates(ledger, pricing, conditions)
        signature = key_of(FORMAT, pricing.basis, costs.models_with_rates(ledger.db))
        parts["rates"] = _Part("rates", signature, "FROM rates")
        if _is_current(folder, reusable.get("rates"), parts["rates"]):
            files["rates"] = reusable["rates"]
        else:
            writing.start({"rates": parts["rates"]})
        writing.start({key: part for key, part in stale.items() if part.calls})
        files |= writing.finish()
    tables = {t: sorted(files[k].name for k, p in parts.items() if p.table == t) for t in TABLES}
    after = Manifest(tables, files, _retire(folder, before, files))
    views = (views_sql(folder, attributes) + THREAD_VIEWS).encode()
    try:
        _write_if_changed(folder / MANIFEST, msgspec.json.encode(after, order="sorted"), mode)
    except OSError:
        writing.discard()
        raise
    _write_if_changed(folder / "views.sql", views, mode)


def _read_manifest(folder: Path) -> Manifest:
    try:
        return Manifest.read(folder)
    except (OSError, ValueError):
        return Manifest()


def _parts(ledger: Ledger, basis: str, users: UserAttributes) -> dict[str, _Part]:
    names = folders.distinct_names(ledger.db)
    stamp = ledger.facts().get("diagnostics")
    parts = {"diagnostics": _Part("diagnostics", key_of(FORMAT, stamp), "FROM diagnostics")}
    heard = key_of(FORMAT, contacts.signature(ledger))
    parts["contacts"] = _Part("contacts", heard, contacts.PUBLISHED)
    read = key_of(FORMAT, windows.signature(ledger))
    parts[windows.TABLE] = _Part(windows.TABLE, read, f"FROM {windows.TABLE}")
    basis = key_of(basis, users)
    for period, days in periods.group_days(ledger.days(), datetime.now(UTC).date()).items():
        start, end = days[0][0] * DAY_MS, (days[-1][0] + 1) * DAY_MS - 1
        within = f"BETWEEN epoch_ms({start}) AND epoch_ms({end})"
        calls = f"started_at {within}"
        placed = sessions.placed_calls(folders.projects_sql(names), days[0][0], days[-1][0])
        priced = costs.priced_calls(with_user_attributes(placed, users))
        parts[f"calls-{period}"] = _Part("calls", key_of(FORMAT, basis, days, names), priced, calls)
        parts[f"observations-{period}"] = _Part(
            "observations",
            key_of(FORMAT, days),
            f"SELECT * EXCLUDE (lookup, turn_lookup) FROM observations WHERE observed_at {within}",
        )
    if forgotten := tombstones.days(ledger):
        for period, days in periods.group_days(forgotten).items():
            within = f"day BETWEEN {days[0][0]} AND {days[-1][0]}"
            query = f"SELECT lookup, day FROM forgotten_keys WHERE {within}"
            parts[f"{FORGOTTEN}-{period}"] = _Part(FORGOTTEN, key_of(FORMAT, days), query)
    return parts


def _is_current(folder: Path, file: PublishedFile | None, part: _Part) -> bool:
    if file is None:
        return False
    return file.signature == part.signature and file.stamp == _stamp(folder / file.name)


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_mode:o}"


def _resolve_rates(ledger: Ledger, pricing: Pricing, conditions: list[str]) -> None:
    with ledger.transaction():
        if ledger.facts().get("pricing") != pricing.basis:
            ledger.db.execute("DELETE FROM rates")
            ledger.set_fact("pricing", pricing.basis)
        for condition in conditions if len(conditions) < 4 else ["true"]:
            models = costs.models_without_rates(ledger.db, condition)
            if rates := [rate for model in models for rate in pricing.resolve(*model)]:
                ledger.add_rates(rates)


class _Writing:
    """Writes parts two at a time, since DuckDB gives a small file only one thread."""

    def __init__(self, ledger: Ledger, folder: Path, mode: int) -> None:
        self._ledger, self._folder, self._mode = ledger, folder, mode
        self._pool = ThreadPoolExecutor(2, "publisher")
        self._started: dict[str, tuple[Path, Future[PublishedFile]]] = {}

    def __enter__(self) -> "_Writing":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        if failure:
            self.discard()

    def discard(self) -> None:
        """Each failed attempt would otherwise keep what room it found."""
        for path, _ in self._started.values():
            path.unlink(missing_ok=True)

    def start(self, parts: dict[str, _Part]) -> None:
        for key, part in parts.items():
            path = self._folder / f"{key}.{secrets.token_hex(4)}.parquet"
            self._started[key] = path, self._pool.submit(self._write, part, path)

    def finish(self) -> dict[str, PublishedFile]:
        return {key: file.result() for key, (_, file) in self._started.items()}

    def _write(self, part: _Part, path: Path) -> PublishedFile:
        with closing(self._ledger.branch()) as ledger:
            ledger.db.execute(
                f"COPY ({part.query}) TO {literal(path)} "
                f"(FORMAT parquet, ROW_GROUP_SIZE {_ROW_GROUP}, USE_TMP_FILE false)"
            )
        make_durable(path, self._mode)
        return PublishedFile(path.name, part.signature, _stamp(path))


def _retire(folder: Path, before: Manifest, files: dict[str, PublishedFile]) -> dict[str, float]:
    """Delete the files that have been out of the manifest for long, and date the others."""
    now, retired = time.time(), {}
    current = {file.name for file in files.values()}
    for path in folder.glob("*.parquet"):
        if path.name not in current and _OWN_NAME.fullmatch(path.name):
            since = retired[path.name] = before.retired.get(path.name, now)
            if abs(now - since) > GRACE_SECONDS:
                with suppress(PermissionError):  # Windows, while a reader has it open.
                    path.unlink()
                    del retired[path.name]
    return retired


def _write_if_changed(path: Path, data: bytes, mode: int) -> None:
    with suppress(OSError):
        if path.read_bytes() == data and path.stat().st_mode & 0o444 == mode & 0o444:
            return
    replace_file(path, data, mode)
