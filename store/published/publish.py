"""Brings `published/` up to date: immutable Parquet files, and a manifest swapped last.

Each part has a signature of what it should hold. Publishing writes the parts whose signature or
file differs from the manifest's, so it also repairs whatever a crash or damage left behind.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import duckdb

from buddyledger.internal.i18n import N_
from buddyledger.model.errors import UserError
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of
from buddyledger.model.users import UserAttributes
from buddyledger.store.engine import first_line
from buddyledger.store.ledger import Ledger
from buddyledger.store.published import costs, periods
from buddyledger.store.published.folder import PublishedFolder
from buddyledger.store.published.manifest import FORGOTTEN, PublishedFile
from buddyledger.store.published.threads import THREAD_VIEWS
from buddyledger.store.published.users import with_user_attributes
from buddyledger.store.published.views import TABLES, views_sql
from buddyledger.store.tables import contacts, folders, sessions, tombstones, windows
from buddyledger.usage.pricing.rates import Pricing

# Raise this when the published columns change, and every file is written again.
FORMAT = 3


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
    """Write the parts that have changed, or all of them if `anew`, and swap the manifest."""
    try:
        published = PublishedFolder(folder, anew=anew)
        try:
            published.swap(*_write_parts(ledger, published, pricing, users or {}))
        finally:
            published.discard()
        views = views_sql(folder, attributes) + THREAD_VIEWS
        published.write_if_changed("views.sql", views.encode())
    except (OSError, duckdb.OperationalError) as error:
        message = N_("The files in {folder} cannot be written: {cause}")
        raise NotPublished(message.format(folder=folder, cause=first_line(error))) from None


def _write_parts(
    ledger: Ledger, folder: PublishedFolder, pricing: Pricing, users: UserAttributes
) -> tuple[dict[str, list[str]], dict[str, PublishedFile]]:
    """Returns the names of each table's files, and each part's file."""
    parts = _parts(ledger, pricing.basis, users)
    files = {key: file for key, p in parts.items() if (file := folder.current(key, p.signature))}
    stale = {key: part for key, part in parts.items() if key not in files}

    def write(key: str) -> PublishedFile:
        with closing(ledger.branch()) as own:
            return folder.write(own.db, key, parts[key].signature, parts[key].query)

    pool = ThreadPoolExecutor(2, "publisher")  # DuckDB gives a small file only one thread.
    try:
        # These need no rates, so they are written while the price list loads.
        started = {key: pool.submit(write, key) for key, part in stale.items() if not part.calls}
        if conditions := [part.calls for part in stale.values() if part.calls]:
            _resolve_rates(ledger, pricing, conditions)
        signature = key_of(FORMAT, pricing.basis, costs.models_with_rates(ledger.db))
        parts["rates"] = _Part("rates", signature, "FROM rates")
        if rates := folder.current("rates", signature):
            files["rates"] = rates
        else:
            started["rates"] = pool.submit(write, "rates")
        started |= {key: pool.submit(write, key) for key, part in stale.items() if part.calls}
        files |= {key: future.result() for key, future in started.items()}
    finally:
        pool.shutdown(cancel_futures=True)
    tables = {t: sorted(files[k].name for k, p in parts.items() if p.table == t) for t in TABLES}
    return tables, files


def _parts(ledger: Ledger, basis: str, users: UserAttributes) -> dict[str, _Part]:
    names = folders.distinct_names(ledger.db)
    version = ledger.facts().get("diagnostics")
    parts = {"diagnostics": _Part("diagnostics", key_of(FORMAT, version), "FROM diagnostics")}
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


def _resolve_rates(ledger: Ledger, pricing: Pricing, conditions: list[str]) -> None:
    with ledger.transaction():
        if ledger.facts().get("pricing") != pricing.basis:
            ledger.db.execute("DELETE FROM rates")
            ledger.set_fact("pricing", pricing.basis)
        for condition in conditions if len(conditions) < 4 else ["true"]:
            models = costs.models_without_rates(ledger.db, condition)
            if rates := [rate for model in models for rate in pricing.resolve(*model)]:
                ledger.add_rates(rates)
