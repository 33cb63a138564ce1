"""What `doctor` says of the clients' set-up."""

import json
import os
import sys
from datetime import UTC, datetime

import duckdb
import pytest

from buddyledger.app.config.loading import load
from buddyledger.app.doctor.client_checks import examine_clients
from buddyledger.app.doctor.sidecar_checks import examine_sidecar
from buddyledger.app.writer.requests import Reply
from support import samples
from support.machine import THEIRS


@pytest.fixture
def db():
    with duckdb.connect() as db:
        db.execute("""CREATE TABLE observations
            (product TEXT, source TEXT, observed_at TIMESTAMP, forwarded BOOL DEFAULT false)""")
        yield db


@pytest.fixture
def finding(machine, db):
    """The first finding, after adding a record of Codex's with this source and time."""

    def examine(*record):
        if record:
            db.execute("INSERT INTO observations VALUES ('codex', ?, ?, false)", record)
        found = next(examine_clients(db, load({})))
        return found.level, f"{found.message} {found.remedy}"

    return examine


def test_doctor_says_whether_telemetry_arrives_and_why_not(machine, finding):
    machine.file("codex", f"otel.exporter.otlp-grpc.endpoint = '{THEIRS}'")
    assert "Collector" in finding()[1]
    machine.file("codex", "[")
    assert "not valid TOML" in finding()[1]
    machine.file("codex", "")
    level, text = finding("transcript", "2026-01-01 10:00")
    assert level == "note" and "ephemeral runs" in text and "`buddyledger setup codex`" in text
    machine.setup("--yes")
    assert "It is set up" in finding()[1]
    assert finding("log", "2026-01-01 09:59")[0] == "ok"
    assert "no telemetry has arrived since 2026-01-01" in finding("transcript", "2026-01-02")[1]
    machine.move_sidecar()
    level, text = finding()
    assert level == "problem" and f"the sidecar is at {machine.url}" in text


def test_a_stranger_or_nothing_at_the_clients_port_is_a_problem(machine, finding):
    machine.setup("--yes", "codex")
    assert finding("log", "2026-01-01 10:00")[0] == "ok"
    machine.listening.release()  # What listens there is no longer this folder's sidecar.
    level, text = finding()
    assert level == "problem" and f"{machine.url}, where another program listens" in text
    (sidecar,) = examine_sidecar(load({}), Reply(last_export_ms=1))
    assert sidecar.level == "problem" and "another program listens" in sidecar.message

    machine.setup("--yes", "--endpoint", machine.url)
    assert finding()[0] == next(examine_sidecar(load({}), Reply(last_export_ms=1))).level == "note"
    machine.stop_sidecar()
    level, text = finding()
    assert level == "problem" and "where nothing listens" in text


def test_a_refusal_counts_until_telemetry_arrives_again(machine, product, finding, db):
    machine.file("codex", "")
    machine.setup("--yes", "codex", "gemini")
    assert finding("log", "2026-01-01 10:00")[0] == "ok"
    refused = datetime(2026, 1, 2, tzinfo=UTC).timestamp()
    os.utime(samples.write(product.data / "last-refusal", b""), (refused, refused))
    level, text = finding()
    assert level == "problem" and "refused an export" in text
    db.execute("INSERT INTO observations VALUES ('gemini-cli', 'log', '2026-01-03', false)")
    assert finding()[0] == "ok"
    assert finding("transcript", "2026-01-02")[0] == "problem"
    machine.setup("--undo", "--yes", "codex")
    assert finding()[0] == "note"
    assert finding("log", "2026-01-03")[0] == "ok"


@pytest.mark.slow
def test_doctor_fails_while_a_real_sidecar_answers_a_client_with_401(product):
    (product.home / ".codebuddy").mkdir()
    token = product.run("token", "create", "--user", "dev-01").strip()
    with product.serving("--behind-tls-proxy", "true") as sidecar:
        export = samples.export(samples.stream_span("a", 90, 10))
        assert [sidecar.post(export, token=t).status for t in (token, None)] == [200, 401]
        done = product.attempt("doctor", "--format", "json")
    assert done.returncode == 1
    assert "refused an export" in done.stdout and "telemetry arrives" not in done.stdout


def test_a_companys_exporter_that_an_earlier_setup_replaced_is_a_problem(machine, product, finding):
    machine.setup("--yes", "gemini")
    theirs = json.dumps({"telemetry": {"otlpEndpoint": THEIRS}}).encode()
    samples.write(product.root / "system" / "system-defaults.json", theirs)
    level, text = finding()
    assert level == "problem" and "`buddyledger setup gemini-cli --undo`" in text


def test_a_status_line_whose_python_is_gone_is_a_problem(machine, finding):
    machine.setup("--yes", "claude")
    assert finding()[0] == "note"
    machine.edit("claude-code", sys.executable.replace("\\", "/"), "/gone/python")
    level, text = finding()
    assert level == "problem" and "/gone/python, which is gone" in text
