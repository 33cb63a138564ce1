"""The writer's side of `ledger.duckdb`. The caller holds the data folder's lock."""

import secrets
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
from arro3.core import Table

from buddyledger.model.fields import DAY_MS
from buddyledger.model.records import Batch, Cursor, Diagnostic, FileState, Observation
from buddyledger.store import layout, rows
from buddyledger.store.arrow import table_of, values_of
from buddyledger.store.engine import Connection, literal, literals
from buddyledger.store.tables import folders, sessions
from buddyledger.usage.pricing.rates import Rate

MAX_DIAGNOSTICS = 100_000
# While one of these facts exists, the calls are half built: none is published or forwarded.
REBUILDING, FORGETTING = "rebuilding", "forgetting"
LOCATED = "located"  # Without this fact, every folder's repository is looked up again.
_LARGE_LOG_BYTES = 2**20
# What DuckDB or the system raises when the disk is full, read-only or failing, or memory is short.
STORAGE_ERRORS = (OSError, duckdb.OperationalError, duckdb.FatalException)


class Ledger:
    """One thread's connection. `branch` gives another thread its own."""

    def __init__(self, db: Connection) -> None:
        self.db = db

    def branch(self) -> "Ledger":
        db = self.db.cursor()
        db.execute("USE ledger; SET enable_progress_bar = false")
        return Ledger(db)

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):
                self.db.rollback()
            raise
        self.db.commit()

    def checkpoint(self) -> None:
        """Free the memory of the rows and deletions that are so far only in the log."""
        # Another thread's transaction puts this off until the next time.
        with suppress(duckdb.TransactionException):
            self.db.execute("CHECKPOINT ledger")

    def checkpoint_if_large(self, folder: Path) -> None:
        with suppress(FileNotFoundError):
            if (folder / layout.LEDGER_LOG).stat().st_size > _LARGE_LOG_BYTES:
                self.checkpoint()

    def limit_memory(self, memory_mb: int) -> None:
        """Allow this much beside what deleted rows pin. Call this again as the store grows.

        Wherever a row was ever deleted, DuckDB 1.5 pins 8 bytes for each row nearby, for good. It
        also needs more room to write two published files at once.
        """
        if duckdb.__version__.startswith("1.5."):
            query = "SELECT sum(estimated_size) FROM duckdb_tables() WHERE database_name = 'ledger'"
            memory_mb += 64 + 8 * self._count(query) // 2**20
        self.db.execute(f"SET memory_limit = '{memory_mb}MiB'")

    def table_names(self) -> list[str]:
        query = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'ledger'"
        return [name for (name,) in self.db.execute(query).fetchall()]

    def facts(self) -> dict[str, str]:
        return dict(self.db.execute("SELECT name, value FROM facts").fetchall())

    def set_fact(self, name: str, value: object) -> None:
        """Store a named value in the ledger. Call this within a transaction."""
        self.db.execute(
            f"DELETE FROM facts WHERE name = {literal(name)};"
            f"INSERT INTO facts VALUES ({literal(name)}, {literal(value)})"
        )

    def drop_fact(self, name: str) -> None:
        self.db.execute(f"DELETE FROM facts WHERE name = {literal(name)}")

    def last_arrival(self) -> int:
        """The number that the latest stored observation got. No number is given twice."""
        return int(self.db.execute("FROM last_arrival").fetchall()[0][0])

    def take_arrivals(self, count: int) -> range:
        last = self.last_arrival()
        self.db.execute(f"UPDATE last_arrival SET number = {last + count}")
        return range(last + 1, last + count + 1)

    def observations_after(self, arrival: int, count: int) -> list[Observation]:
        """The observations with the next `count` numbers, as far as they are still stored."""
        condition = f"arrival > {arrival} AND arrival <= {arrival + count} ORDER BY arrival"
        return rows.select_observations(self.db, condition)

    def lookups_after(self, arrival: int, count: int) -> set[int]:
        within = f"arrival > {arrival} AND arrival <= {arrival + count}"
        query = f"SELECT lookup FROM observations WHERE {within}"
        return {lookup for (lookup,) in self.db.execute(query).fetchall()}

    def stored_among(self, lookups: Collection[int]) -> set[int]:
        query = "SELECT lookup FROM observations SEMI JOIN batch ON lookup = wanted"
        return rows.select_numbers(self.db, query, lookups)

    def add_observations(self, observations: Table, *, numbered: bool = True) -> None:
        """Store observations, under the next arrival numbers unless they are `numbered` already."""
        computed = {}
        if not numbered:
            before = self.take_arrivals(len(observations)).start - 1
            computed["arrival"] = f"{before} + row_number() OVER ()"
        rows.insert(self.db, "observations", observations, **computed)
        self.touch(Counter([at // DAY_MS for at in values_of(observations, "observed_at")]))
        with rows.as_table(self.db, observations) as names:
            labels = rows.selecting(names, sessions.PLACE_COLUMNS, "VARCHAR")
            query = f"SELECT {labels}, min(observed_at), max(observed_at) FROM batch GROUP BY ALL"
            found = self.db.execute(query).fetchall()
        self.note_places(sessions.as_observations(found))

    def note_places(self, observations: Sequence[Observation]) -> None:
        folders.note_folders(self.db, observations)
        self.touch_spans(set(sessions.note_sessions(self.db, observations)))

    def drop_unused_folders(self, names: Collection[str]) -> None:
        folders.drop_unused_folders(self.db, names)

    def drop_all_unused_folders(self) -> None:
        folders.drop_all_unused(self.db)

    def copy_folders(self, other: "Ledger", names: Collection[str]) -> None:
        folders.copy_known(other.db, self.db, names)

    def touch_spans(self, spans: Collection[tuple[int, int]]) -> None:
        """Give a new version to the days from each first day to each last."""
        for first, last in spans:
            within = f"day BETWEEN {first} AND {last}"
            self.db.execute(f"UPDATE days SET version = {literal(_new_version())} WHERE {within}")

    def remove_observations(self, observations: Sequence[Observation]) -> None:
        with rows.as_table(self.db, {"wanted": [o.arrival for o in observations]}):
            self.db.execute("DELETE FROM observations WHERE arrival IN (FROM batch)")
        days = Counter([o.observed_at // DAY_MS for o in observations])
        self.touch({day: -count for day, count in days.items()})

    def remove_calls(self, lookups: Collection[int]) -> None:
        known = "FROM calls WHERE lookup IN (FROM batch)"
        wanted = table_of({"lookup": list(lookups)})
        with rows.as_table(self.db, wanted):
            query = f"SELECT DISTINCT epoch_ms(started_at) // {DAY_MS} {known}"
            days = {day: 0 for (day,) in self.db.execute(query).fetchall()}
        with rows.as_table(self.db, wanted):
            self.db.execute(f"DELETE {known}")
        self.touch(days)

    def add_calls(self, calls: Table) -> None:
        """Store calls, after their observations: each call notes the last arrival number."""
        rows.insert(self.db, "calls", calls, revised=str(self.last_arrival()))
        self.touch({at // DAY_MS: 0 for at in values_of(calls, "started_at")})

    def drop_calls(self) -> None:
        """Drop all that is derived from the observations."""
        for table in ("calls", "candidates", "pairing_classes", "sessions"):
            # Deleting the rows would take memory for each of them.
            self.db.execute(f"CREATE OR REPLACE TABLE {table} AS FROM {table} LIMIT 0")
        self.drop_fact(LOCATED)
        self.touch_all()

    def touch_all(self) -> None:
        self.db.execute(f"UPDATE days SET version = {literal(_new_version())}")

    def touch(self, added: dict[int, int]) -> None:
        """Give changed days a new version, by which the publisher knows what to write."""
        if added:
            with rows.as_table(self.db, {"day": list(added), "added": list(added.values())}):
                version = literal(_new_version())
                self.db.execute(f"""
                    MERGE INTO days USING batch ON days.day = batch.day
                    WHEN MATCHED THEN
                        UPDATE SET version = {version}, observations = observations + added
                    WHEN NOT MATCHED THEN INSERT VALUES (batch.day, {version}, added)
                """)

    def days(self) -> list[tuple[int, str, int]]:
        """Each UTC day since 1970 that has rows, with its version and how many observations."""
        return self.db.execute(
            "SELECT day, version, observations FROM days ORDER BY day"
        ).fetchall()

    def file_states(self) -> dict[str, FileState]:
        """By path, each file's state when it was last read. It tells whether to read it again."""
        found = self.db.execute("SELECT path, stamp, kind, reader_version FROM cursors").fetchall()
        return {row[0]: row[1:] for row in found}

    def cursors(self, paths: Sequence[str]) -> dict[str, Cursor]:
        if not paths:
            return {}
        names = ", ".join(Cursor.__struct_fields__)
        with rows.as_table(self.db, {"path": paths}):
            query = f"SELECT {names} FROM cursors SEMI JOIN batch USING (path)"
            return {row[0]: Cursor(*row) for row in self.db.execute(query).fetchall()}

    def save_progress(self, batch: Batch) -> None:
        """Store the batch's cursors and diagnostics."""
        if batch.cursors:
            latest = list({cursor.path: cursor for cursor in batch.cursors}.values())
            self.drop_cursors([cursor.path for cursor in latest])
            rows.insert(self.db, "cursors", rows.columns_of(latest))
        changed = 0
        if batch.reread:
            places: rows.Columns = {"path": list(batch.reread), "line": list(batch.reread.values())}
            with rows.as_table(self.db, places):
                changed += self._count("""
                    DELETE FROM diagnostics AS d USING batch
                    WHERE d.path = batch.path AND (d.line IS NULL OR d.line > batch.line)
                """)
        if batch.diagnostics:
            changed += self._add_diagnostics(batch.diagnostics)
        if changed:
            self.set_fact("diagnostics", _new_version())

    def _add_diagnostics(self, diagnostics: list[Diagnostic]) -> int:
        with rows.as_table(self.db, rows.columns_of(diagnostics)) as names:
            wanted = ("code", "path", "line", "message")
            columns = ", ".join(name if name in names else "NULL" for name in wanted)
            added = self._count(
                f"INSERT INTO diagnostics SELECT {columns} FROM batch EXCEPT FROM diagnostics"
            )
        self.db.execute(f"""
            DELETE FROM diagnostics WHERE rowid IN
            (SELECT rowid FROM diagnostics ORDER BY rowid DESC OFFSET {MAX_DIAGNOSTICS})
        """)
        return added

    def paths_with(self, *codes: str) -> set[str]:
        query = f"SELECT path FROM diagnostics WHERE code IN ({literals(codes)})"
        return {path for (path,) in self.db.execute(query).fetchall()}

    def drop_diagnostics(self, paths: Sequence[str], *codes: str) -> None:
        """Drop these paths' diagnostics with the given codes, or all of them if none is given."""
        with rows.as_table(self.db, {"path": paths}):
            coded = f"code IN ({literals(codes)})" if codes else "true"
            self.db.execute(f"DELETE FROM diagnostics WHERE path IN (FROM batch) AND {coded}")
        self.set_fact("diagnostics", _new_version())

    def drop_cursors(self, paths: Sequence[str]) -> None:
        with rows.as_table(self.db, {"path": paths}):
            self.db.execute("DELETE FROM cursors WHERE path IN (SELECT path FROM batch)")

    def add_rates(self, rates: Sequence[Rate]) -> None:
        rows.insert(self.db, "rates", rows.columns_of(rates))

    def _count(self, statement: str) -> int:
        return int(self.db.execute(statement).fetchall()[0][0])


def _new_version() -> str:
    # Not a counter, which a restored backup would repeat.
    return secrets.token_hex(8)
