"""Keeps the lake in the one DuckLake format that Grafana's plugin reads, whoever writes it."""

from contextlib import suppress

import duckdb

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.store.engine import Connection

FORMAT = "1.0"  # DuckDB 1.5 refuses every other.
_REMEDY = 'pip install "duckdb>=1.5.5,<1.6"'


def writing_options(db: Connection) -> str:
    """What ATTACH needs to create a lake in FORMAT, or bring an older one up to it.

    A later DuckDB must be told the format, and an earlier one refuses to be told. A lake in memory
    shows which this is, before anything is written to the real one.
    """
    for options in (f", DUCKLAKE_VERSION '{FORMAT}'", ""):
        with suppress(duckdb.Error):
            db.execute(f"ATTACH 'ducklake::memory:' AS trial (DATA_PATH 's3://trial/'{options})")
            query = "SELECT value FROM ducklake_options('trial') WHERE option_name = 'version'"
            found = db.execute(query).fetchall()
            db.execute("DETACH trial")
            if found == [(FORMAT,)]:
                return f"{options}, AUTOMATIC_MIGRATION"
    raise _unfit_duckdb()


def explain_refusal(db: Connection, stored: str) -> UserError | None:
    """Why this DuckDB cannot attach a lake of the `stored` format, if that is the cause."""
    if stored == FORMAT:
        try:
            writing_options(db)
        except UserError as error:
            return error
        return None
    if stored < FORMAT:
        return UserError(
            _(
                "The lake is in DuckLake format {stored}, from an older DuckDB. A hub with "
                "this buddyledger brings it to {format} when it next writes. Upgrade one."
            ).format(stored=stored, format=FORMAT)
        )
    return UserError(
        _(
            "The lake is in DuckLake format {stored}, and buddyledger uses {format}. Create an "
            "empty database and name it in `lake`. Each hub then writes all that it holds."
        ).format(stored=stored, format=FORMAT)
    )


def _unfit_duckdb() -> UserError:
    return UserError(
        _(
            "The lake is kept in DuckLake format {format}, and DuckDB {version} lacks that "
            "format. In buddyledger's environment, run: {remedy}"
        ).format(format=FORMAT, version=duckdb.__version__, remedy=_REMEDY)
    )
