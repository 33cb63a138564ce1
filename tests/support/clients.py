"""Runs of the other real clients against a scripted server, and what a ledger must make of them.

`tests/data/<client>.tar.xz` holds `<version>/<scenario>/`, each with `home/`, `otlp/` and
`ledger.jsonl`. A row of that names, under `held`, the sources that have its final counts.
"""

import json
import sqlite3
from collections import Counter
from contextlib import closing

from buddyledger.model.records import Batch
from buddyledger.receiver.exports import Origin, read_export
from support.local import READERS

CANARY = "CANARY-7f3a"
ORDERS = {
    "files only": ("files",),
    "otlp only": ("otlp",),
    "files first": ("files", "otlp"),
    "otlp first": ("otlp", "files"),
    "replayed": ("otlp", "files", "otlp", "files"),
}
_DETAILS = ("cache_read_tokens", "cache_write_tokens", "reasoning_tokens")


def named(recordings, *names):
    """The recordings whose path ends in one of the names, such as `0.130.0/fork`."""
    found = [r for r in recordings if any(r.match(name) for name in names)]
    assert found
    return found


def home_files(recordings):
    """By path below the home. Lines and rows at one path are joined, as on one machine."""
    files = {}
    for recording in recordings:
        for source in sorted(path for path in recording.glob("home/**/*") if path.is_file()):
            name = source.relative_to(recording / "home")
            data = source.read_bytes()
            if name in files and name.suffix == ".db":
                data = _joined(files[name], source)
            files[name] = files.get(name, b"") * (name.suffix == ".jsonl") + data
    return files


def _joined(first, other):
    """Rows that the client numbers get the next numbers."""
    with closing(sqlite3.connect(":memory:", isolation_level=None, uri=True)) as db:
        db.deserialize(first[:18] + b"\1\1" + first[20:])  # A database in memory has no log.
        db.execute("ATTACH ? AS other", [f"{other.as_uri()}?immutable=1"])
        listed = "SELECT name FROM pragma_table_list WHERE type = 'table' GROUP BY 1"
        for (table,) in db.execute(f"{listed} HAVING count(*) = 2").fetchall():
            columns = db.execute(f'PRAGMA other.table_info("{table}")').fetchall()
            names = ", ".join(f'"{c[1]}"' for c in columns if c[1:3] != ("id", "INTEGER"))
            if not table.startswith("sqlite_"):
                rows = f'SELECT {names} FROM other."{table}"'
                db.execute(f'INSERT OR IGNORE INTO main."{table}" ({names}) {rows}')
        return db.serialize()


def write_files(files, home):
    for name, data in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(data)


def read_exports(recordings, signals=("logs", "traces"), origin=None):
    batch, origin = Batch(), origin or Origin()
    for path in (path for r in recordings for path in sorted(r.glob("otlp/*"))):
        kind = path.name.split(".")[1]
        if (signal := "traces" if kind == "json" else kind) in signals:
            encoding = "json" if path.suffix == ".json" else "protobuf"
            batch.extend(read_export(path.read_bytes(), encoding, origin, READERS, signal).batch)
    return batch


def feed(local, recordings, *steps):
    """Each step is "files" or "otlp"."""
    for step in steps:
        if step == "files":
            write_files(home_files(recordings), local.home)
            local.scan()
        else:
            local.pipeline.take(read_exports(recordings))


def served(recordings):
    lines = (line for r in recordings for line in (r / "ledger.jsonl").read_text().splitlines())
    return list(map(json.loads, lines))


def knowable(recordings, steps):
    """The billed calls whose counts one of these sources holds. A warm-up is not billed."""
    billed = [c for c in served(recordings) if c["outcome"] == "ok" and c["purpose"] != "prewarm"]
    return [call for call in billed if set(steps) & set(call["held"])]


def calls(local, where="counted AND grain != 'session'"):
    """The ledger's rows as dictionaries, in order of time."""
    result = local.ledger.db.execute(
        f"SELECT * REPLACE (epoch_ms(started_at) AS started_at) FROM calls WHERE {where} "
        "ORDER BY started_at, call_id"
    )
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def columns(local, *names):
    return [tuple(call[name] for name in names) for call in calls(local)]


def totals(call):
    return call["input_tokens"], call["output_tokens"]


def assert_counted_once(local, recordings, steps):
    """Every knowable call is one row with its model and counts, and no other row has an output."""
    due, rows = knowable(recordings, steps), calls(local)
    whole = [row for row in rows if row["output_tokens"] is not None and row["status"] == "ok"]
    assert Counter(map(totals, whole)) == Counter(map(totals, due))
    assert len(rows) <= len(served(recordings))
    for row in whole:
        stated = ["model", "cache_read_tokens", *(n for n in _DETAILS if row[n] is not None)]
        twins = [call for call in due if totals(call) == totals(row)]
        assert any(all(call[n] in (None, row[n]) for n in stated) for call in twins), row


def stored_text(local):
    """Every row of every table, since DuckDB's file may hold its text compressed."""
    tables = local.rows("SELECT table_name FROM duckdb_tables()")
    rows = (local.rows(f"SELECT t::VARCHAR FROM {name} AS t") for (name,) in tables)
    return "\n".join(text for table in rows for (text,) in table)


def assert_read_cleanly(local, recordings, order):
    """Fed in one of the ORDERS: each call once, no diagnostic, no content, and a stable rebuild."""
    feed(local, recordings, *ORDERS[order])
    assert_counted_once(local, recordings, ORDERS[order])
    assert local.diagnostics() == []
    assert CANARY not in stored_text(local)
    changes = local.rebuild()
    assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)
