"""Retention deletes only in a store for which someone has confirmed it."""

import json
import shutil
import time

import pytest
from msgspec.structs import replace

from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Writer
from buddyledger.app.writer.backup import back_up
from buddyledger.app.writer.reading import read_local
from buddyledger.model.fields import DAY_MS
from buddyledger.model.records import Batch
from support.local import LocalLedger
from support.observations import observed
from support.samples import START, line, write_transcript


def ago(days):
    return int(time.time() * 1000) - START - days * DAY_MS


def ages(settings, request=None, **changes):
    """The calls' ages in days, after a command with these settings has run."""
    settings = replace(settings, **changes)
    with Writer(settings) as writer:
        writer.ask(request or requests.Publish())
    query = "SELECT input_tokens FROM calls ORDER BY 1"
    return [age for (age,) in read_local(settings, lambda db: db.execute(query).fetchall())]


@pytest.fixture
def settings(tmp_path):
    local = LocalLedger(tmp_path)
    local.pipeline.take(Batch([observed(n, n, at=ago(n), agent=f"AGED-{n}") for n in (1, 40, 99)]))
    local.close()
    return local.settings


def test_only_the_confirmed_number_deletes_and_any_other_says_so(settings, caplog):
    assert ages(settings, retention_days=30) == [1, 40, 99]
    assert "retention_days = 30 deletes nothing" in caplog.text
    caplog.clear()
    assert ages(settings, requests.ConfirmRetention(90), retention_days=90) == [1, 40]
    assert not caplog.text
    assert not any(
        b"AGED-99" in f.read_bytes() for f in settings.folder.rglob("*.*") if f.is_file()
    )
    assert ages(settings, retention_days=30) == [1, 40]


def test_no_backup_or_copy_has_the_confirmation(settings, tmp_path):
    assert ages(settings, requests.ConfirmRetention(30)) == [1, 40, 99]  # It is not set yet.
    back_up(settings, backup := tmp_path / "backup")
    copy = shutil.copytree(settings.folder, tmp_path / "copy")
    for folder in (backup, copy):
        assert ages(settings, data_dir=str(folder), retention_days=30) == [1, 40, 99]
    assert ages(settings, retention_days=30) == [1]
    shutil.rmtree(settings.folder)
    shutil.copytree(backup, settings.folder)
    assert ages(settings, retention_days=30) == [1, 40, 99]
    assert ages(settings, requests.ConfirmRetention(30), retention_days=30) == [1]


def test_the_command_shows_what_would_go_and_asks(product):
    write_transcript(product.home, [line(n, n, at=ago(n)) for n in (1, 40)])
    assert "retention" not in product.refusal("--today")
    assert "not set" in product.refusal("retention", "--yes")
    declined = product.attempt("retention", "--retention-days", 30, stdin=b"n\n")
    assert declined.returncode and "1 of them started before" in declined.stdout
    read = product.attempt("sql", "FROM calls", "--retention-days", 30, "--format", "csv")
    assert read.stdout.count("\n") == 3 and "run `buddyledger retention`" in read.stderr
    findings = json.loads(product.attempt("doctor", "--retention-days", 30, "--json").stdout)
    (problem,) = (finding for finding in findings if finding["level"] == "problem")
    assert "retention_days = 30 deletes nothing" in problem["message"]
