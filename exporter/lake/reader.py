"""The readers' side of the lake: the same views as over the published files."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import duckdb

from buddyledger.exporter.lake import views
from buddyledger.exporter.lake.connection import EMPTY, Location, attached
from buddyledger.internal.i18n import N_, _
from buddyledger.model.errors import UserError
from buddyledger.store.engine import Connection, first_line, literal
from buddyledger.store.published.views import call_views

_OUTDATED = N_(
    "The lake is that of an older buddyledger, and lacks a column that this needs. "
    "Upgrade a hub, and try again once it has written to the lake."
)
# Every report names the tiers that lack a price, and an older release's lake has no such columns.
_WITH_TERMS = """(
    FROM lake.reconciled UNION ALL BY NAME
    SELECT NULL::VARCHAR AS tier, NULL::VARCHAR AS inference_region, NULL::BIGINT AS web_searches,
        NULL::DECIMAL(18, 6) AS search_points
    WHERE false
)"""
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
        is_outdated = views.are_outdated(db)
        with _advising_upgrade(is_outdated):
            db.execute(f"""
                {call_views(_WITH_TERMS if is_outdated else "lake.reconciled", attributes)}
                CREATE VIEW diagnostics AS FROM lake.diagnostics;
                CREATE VIEW hubs AS FROM lake.hubs;
                CREATE MACRO latest() AS NULL;
                SET allowed_directories = [{literal(location.folder)}];
                SET enable_external_access = false;
                BEGIN
            """)
            yield cast(Connection, _Guarded(db, is_outdated))


@contextmanager
def _advising_upgrade(is_outdated: bool) -> Iterator[None]:
    """An older release's lake serves every query that needs none of the newer columns."""
    try:
        yield
    except duckdb.BinderException as error:
        if not is_outdated:
            raise
        raise UserError(f"{_(_OUTDATED)} ({first_line(error)})") from None


class _Guarded:
    """A connection that checks the user's queries, which come in through `sql`."""

    def __init__(self, db: Connection, is_outdated: bool) -> None:
        self._db, self._is_outdated = db, is_outdated

    def __getattr__(self, name: str) -> Any:
        return getattr(self._db, name)

    def sql(self, query: str) -> duckdb.DuckDBPyRelation:
        (tree,) = self._db.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0]
        json.loads(tree, object_hook=_check_node)
        with _advising_upgrade(self._is_outdated):
            return self._db.sql(query)


def _check_node(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("error") is True:
        raise UserError(_("On the lake, give one query such as SELECT, FROM or DESCRIBE."))
    if node.get("type") == "TABLE_FUNCTION":
        name = node["function"].get("function_name", "")
        if name.lower() not in _HARMLESS:
            raise UserError(_("A query on the lake cannot call {name}().").format(name=name))
    return node
