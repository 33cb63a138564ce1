"""Which published calls a hub would write to the lake. No lake is needed for that."""

import duckdb

from buddyledger.app.config.settings import Settings
from buddyledger.exporter.lake import schema
from support.calls import published

PERSONAL = {"folder": "/nowhere/personal/diary", "project": "diary", "session_id": "p"}
WORK = {"folder": "/nowhere/work", "project": "work", "branch": "fix-login"}


def test_a_call_with_a_folder_is_the_hubs_own_whichever_machine_it_names(local):
    calls = [
        {"machine": "hub", **PERSONAL},
        {"machine": "before a restore", **PERSONAL},
        {"machine": None, "source": "span", "session_id": "p"},  # As imported telemetry is.
        {"machine": "before a restore", **WORK},
        {"machine": "laptop", "project": "theirs", "branch": "sent", "forwarded": True},
    ]
    published(local, calls).close()
    sharing = schema.Sharing.of("hub", Settings(forward_exclude=("/nowhere/personal",)).withheld)
    rows = schema.fingerprinted(f"{local.settings.published.as_posix()}/calls-*", {}, sharing)
    with duckdb.connect() as db:
        shared = db.execute(f"SELECT project, branch FROM ({rows}) ORDER BY 1").fetchall()
    assert shared == [("theirs", "sent"), ("work", None)]
