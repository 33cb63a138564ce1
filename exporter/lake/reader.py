"""The readers' side of the lake: the same views as over the published files."""

import glob
import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import duckdb

from buddyledger.exporter.lake import views
from buddyledger.exporter.lake.connection import EMPTY, Location, attached
from buddyledger.exporter.lake.schema import columns_of
from buddyledger.model.errors import UserError
from buddyledger.store.engine import Connection, identifier, literal
from buddyledger.store.opening import open_ledger
from buddyledger.store.published.manifest import Manifest
from buddyledger.store.published.publish import publish
from buddyledger.store.published.views import call_views
from buddyledger.usage.pricing.rates import Pricing

_SCRATCH_MB = 64
# The extensions' own table functions delete files, run statements in PostgreSQL and list keys.
_HARMLESS = frozenset(
    ("range", "generate_series", "unnest", "json_each", "json_tree", "duckdb_columns")
)


@contextmanager
def open_lake(location: Location, attributes: Sequence[str] = ()) -> Iterator[Connection]:
    """A connection that sees one snapshot of the lake, and can read nothing else."""
    with attached(location, writing=False) as db:
        if not views.definitions(db):
            raise UserError(EMPTY)
        db.execute(f"""
            {call_views(_rows(db), attributes)}
            CREATE VIEW diagnostics AS FROM lake.diagnostics;
            CREATE VIEW hubs AS FROM lake.hubs;
            CREATE MACRO latest() AS NULL;
            SET allowed_directories = [{literal(location.folder)}];
            SET enable_external_access = false;
            BEGIN
        """)
        yield cast(Connection, _Guarded(db))


def _rows(db: Connection) -> str:
    """A reader may be upgraded before any hub is. The columns that it expects are then NULL."""
    if not views.are_outdated(db):
        return "lake.reconciled"
    held = columns_of(db, "FROM lake.reconciled")
    missing = "".join(
        f", NULL::{kind} AS {identifier(name)}"
        for name, kind in _published_columns().items()
        if name not in held
    )
    return f"(SELECT *{missing} FROM lake.reconciled)"


def _published_columns() -> dict[str, str]:
    """Those of an empty store's calls, so that no second list has to be kept."""
    with TemporaryDirectory() as name, closing(open_ledger(Path(name), _SCRATCH_MB)) as ledger:
        folder = Path(name, "published")
        publish(ledger, folder, Pricing("", lambda model, provider: []), ())
        file = glob.escape((folder / Manifest.read(folder).tables["calls"][0]).as_posix())
        return columns_of(ledger.db, f"FROM read_parquet({literal(file)})")


class _Guarded:
    """A connection whose `sql`, by which a user's query comes in, calls only what is harmless."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def __getattr__(self, name: str) -> Any:
        return getattr(self._db, name)

    def sql(self, query: str) -> duckdb.DuckDBPyRelation:
        (tree,) = self._db.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0]
        json.loads(tree, object_hook=_check_node)
        return self._db.sql(query)


def _check_node(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("error") is True:
        raise UserError("On the lake, give one query such as SELECT, FROM or DESCRIBE.")
    if node.get("type") == "TABLE_FUNCTION":
        name = node["function"].get("function_name", "")
        if name.lower() not in _HARMLESS:
            raise UserError(f"A query on the lake cannot call {name}().")
    return node
