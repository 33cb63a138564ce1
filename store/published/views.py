"""The SQL that gives any DuckDB the published tables."""

import glob
from collections.abc import Sequence
from pathlib import PurePath

from buddyledger.store.engine import identifier, literal
from buddyledger.store.published.manifest import MANIFEST

TABLES = ("calls", "observations", "diagnostics", "rates", "contacts", "subscription_windows")
PIN = "SET VARIABLE files = latest();"


def views_sql(
    folder: PurePath, attributes: Sequence[str] = (), only_user: str | None = None
) -> str:
    """Views over the files in `folder`. Each attribute becomes a column of `calls`."""
    prefix = glob.escape(folder.as_posix()) + "/"
    lists = ",\n".join(
        f"    {table} := [{literal(prefix)} || name FOR name IN "
        f"json_extract_string(content, '$.tables.{table}[*]')]"
        for table in TABLES
    )
    files = {
        table: f"read_parquet(getvariable('files').{table}, hive_partitioning = false)"
        for table in TABLES
    }
    if only_user is not None:
        files = {table: _own_rows(table, rows, only_user) for table, rows in files.items()}
    return f"""-- Run this in any DuckDB, as in `duckdb -init views.sql`.
-- Queries see one snapshot of files. For the newest: {PIN}
CREATE OR REPLACE MACRO latest() AS (
  SELECT struct_pack(
{lists}
  ) FROM read_text({literal(prefix + MANIFEST)})
);
{PIN}
{call_views(files["calls"], attributes)}
CREATE OR REPLACE VIEW observations AS FROM {files["observations"]};
CREATE OR REPLACE VIEW diagnostics AS FROM {files["diagnostics"]};
CREATE OR REPLACE VIEW rates AS FROM {files["rates"]};
CREATE OR REPLACE VIEW contacts AS FROM {files["contacts"]};
CREATE OR REPLACE VIEW subscription_windows AS FROM {files["subscription_windows"]};
"""


def _own_rows(table: str, rows: str, user: str) -> str:
    """The SQL condition for one user's rows of a table. A table not named here shows none."""
    conditions = dict.fromkeys(("calls", "observations", "contacts"), f"user_id = {literal(user)}")
    conditions["rates"] = "model IN (SELECT model FROM calls)"
    return f"(FROM {rows} WHERE {conditions.get(table, 'false')})"


def call_views(rows: str, attributes: Sequence[str] = ()) -> str:
    """`calls`, and `uncounted` for the evidence that stays out of the totals."""
    chosen = "".join(
        f",\n    json_extract_string(attributes, {literal('/' + name)}) AS {identifier(name)}"
        for name in attributes
    )
    select = f"""SELECT * EXCLUDE (counted), cost_points::DOUBLE / 1e6 AS cost_usd,
    CASE WHEN duration_ms > coalesce(first_token_ms, 0)
      THEN output_tokens * 1e3 / (duration_ms - coalesce(first_token_ms, 0))
    END AS output_tokens_per_second{chosen}
  FROM {rows}"""
    return f"""CREATE OR REPLACE VIEW calls AS
  {select} WHERE counted;
CREATE OR REPLACE VIEW uncounted AS
  {select} WHERE NOT counted;"""
