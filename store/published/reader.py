"""The readers' side: a private DuckDB over one snapshot of the published files."""

import glob
from collections.abc import Sequence
from pathlib import Path

import duckdb

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.store.engine import Connection, connect, first_line, literal, literals
from buddyledger.store.published.views import TABLES, views_sql


class DamagedFiles(UserError):
    """The published files cannot be read. The writer can make them again."""


def open_published(
    folder: Path, attributes: Sequence[str] = (), only_user: str | None = None
) -> Connection:
    """A connection that can read nothing else. With `only_user`, its views hold no other's rows."""
    db = connect()
    try:
        inside = folder.as_posix() + "/"
        db.execute(f"SET allowed_directories = [{literals([inside, glob.escape(inside)])}]")
        db.execute("SET parquet_metadata_cache = true")  # The files never change.
        db.execute(views_sql(folder, attributes, only_user))
        if only_user is not None:
            db.execute(f"SET VARIABLE only_user = {literal(only_user)}")
        db.execute("SET enable_external_access = false")
    except duckdb.Error as error:
        db.close()
        raise DamagedFiles(
            _("The files in {folder} cannot be read: {cause}").format(
                folder=folder, cause=first_line(error)
            )
        ) from None
    return db


def check_files(db: Connection) -> None:
    """Read every value, to tell a damaged file from a query that failed for another reason."""
    try:
        for table in (*TABLES, "uncounted"):
            db.execute(f"SELECT max(hash(*COLUMNS(*))) FROM {table}").fetchall()
    except duckdb.Error as error:
        raise DamagedFiles(
            _("A published file cannot be read: {cause}").format(cause=first_line(error))
        ) from None
