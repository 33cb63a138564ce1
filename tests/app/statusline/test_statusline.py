import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import click
import pytest
from msgspec.structs import replace

from buddyledger.app.config.settings import ABOUT
from buddyledger.app.result_cache import files
from buddyledger.app.statusline.given import Given
from buddyledger.app.statusline.question import SHOWN_SETTINGS
from buddyledger.app.statusline.text import status_line
from buddyledger.internal.locks import Lock
from buddyledger.reports.budgets.setting import Budget
from buddyledger.reports.query.selection import Preferences
from buddyledger.reports.status import status
from buddyledger.store import layout
from support.calls import published
from support.product import COMMAND, eventually
from support.samples import SESSION, START, export, line, stream_span, write_transcript
from support.today import MINUTE_AGO, NOON_ZONE

ALLOWANCE = "monthly_credits = 100\n"


@pytest.fixture
def client(product):
    """Its clock shows about noon, so that no test runs into the next day."""
    product.env["TZ"] = f"UTC{time.gmtime().tm_hour - 12:+}"
    product.env["PYTHONPROFILEIMPORTTIME"] = "1"
    product.configure(ALLOWANCE)
    return product


def call(name, credit, *, days_ago=0, **fields):
    at = int((time.time() - days_ago * 86_400) * 1000) - START
    usage = {"prompt_cache_hit_tokens": 80} | ({} if credit is None else {"credit": credit})
    return line(name, at=at, usage=usage, **fields)


def shown(product, *flags, stdin=None):
    """The line once all is read, and whether the command had to start another process."""
    stdin = json.dumps({"session_id": SESSION}).encode() if stdin is None else stdin

    def finished():
        done = product.attempt("statusline", *flags, stdin=stdin)
        assert (done.returncode, done.stdout.count("\n")) == (0, 1)
        assert "buddyledger.app.config.settings" not in done.stderr
        return "still reading" not in done.stdout and done

    done = eventually(finished)
    return click.unstyle(done.stdout).strip(), " subprocess\n" in done.stderr


def test_without_a_sidecar_it_follows_the_files_and_never_waits_for_a_writer(client):
    calls = [call("old", 7, days_ago=80), call("a", 3), call("b", 20, sessionId="other")]
    write_transcript(client.home, calls)
    first = "session 10.00 cr | today 23.00 cr | cache 80% | 77.00 cr left"
    assert shown(client)[0] == first
    write_transcript(client.home, [*calls, call("c", None)])
    writer = Lock(client.data / layout.WRITER_LOCK)
    assert writer.acquire(60)
    behind = client.run("statusline", stdin=json.dumps({"session_id": SESSION}).encode())
    assert click.unstyle(behind).strip() == f"{first} | still reading"
    writer.release()
    assert shown(client)[0] == "session ≥10.00 cr | today ≥23.00 cr | cache 80% | ~65.50 cr left"
    for stdin in (b"", b"\xff[", b'{"session_id": 1}', b"[" * 100_000):
        assert shown(client, stdin=stdin)[0].startswith("today ≥23.00 cr")


def test_a_sidecar_keeps_the_results_for_as_long_as_it_lives(client):
    def report():
        done = client.attempt("--json")
        return json.loads(done.stdout)["total"]["calls"], "duckdb" in done.stderr

    def is_kept(start):
        text, started_process = shown(client)
        return text.startswith(start) and not started_process

    calls = [call("a", 3)]
    write_transcript(client.home, calls)
    sidecar = client.start()
    try:
        eventually(lambda: is_kept("session 3.00 cr"))
        write_transcript(client.home, [*calls, call("b", 1)])
        eventually(lambda: is_kept("session 4.00 cr"))
        assert shown(client, "--monthly-credits", "10")[0].endswith("| 6.00 cr left")
        eventually(lambda: report() == (2, False))
        sidecar.post(export(stream_span("c", 30, 0)))
        assert report()[0] == 3
    finally:
        sidecar.kill()
    write_transcript(client.home, [call("d", 5)], "later")
    assert shown(client)[0].startswith("session ≥9.00 cr")


def test_a_lock_counts_as_held_only_while_it_is(tmp_path):
    path = tmp_path / layout.STATUS_LOCK
    assert not files.is_held(path)
    held = files.hold(path)
    assert files.is_held(path) and files.hold(path) is None
    os.close(held)
    assert not files.is_held(path)


def test_on_windows_asking_takes_no_lock_that_another_status_line_could_see(tmp_path, monkeypatch):
    (path := tmp_path / layout.STATUS_LOCK).touch()
    taken = []
    msvcrt = SimpleNamespace(LK_NBLCK=2, locking=lambda *lock: taken.append(lock))
    monkeypatch.setitem(sys.modules, "msvcrt", msvcrt)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    assert (files.is_held(path), taken) == (False, [])


def test_during_a_long_scan_it_answers_at_once_even_if_the_input_stays_open(client):
    with open(write_transcript(client.home, [call("a", 3)]), "ab") as file:
        file.writelines([b'{"text": "%s"}\n' % (b"x" * 2**20)] * 51)
    assert client.run("statusline").strip() == "buddyledger: still reading"
    assert shown(client)[0].startswith("session 3.00 cr")

    # As the process of a long scan leaves it: the lock, and a result without figures.
    path = client.data / layout.LAST_STATUS
    scanning = eventually(lambda: files.hold(client.data / layout.STATUS_LOCK))
    files.save(path, json.loads(path.read_bytes().splitlines()[0])[0], "", b"{}")
    source, sink = os.pipe()
    done = subprocess.run(
        [COMMAND, "statusline"], env=client.env, stdin=source, capture_output=True
    )
    for descriptor in (scanning, source, sink):
        os.close(descriptor)
    assert done.stdout.strip() == b"buddyledger: still reading"
    assert b" subprocess\n" not in done.stderr


def test_today_is_the_shells_although_the_sidecar_is_in_another_zone(client):
    # Eleven hours ago is today for the shell, where it is noon, and yesterday for the sidecar.
    write_transcript(client.home, [call("a", 5, days_ago=11 / 24), call("b", 1)])
    shell, sidecars = client.env["TZ"], f"UTC{time.gmtime().tm_hour - 3:+}"
    client.env["TZ"] = sidecars
    with client.serving():
        kept = "session 6.00 cr | today 1.00 cr"
        eventually(lambda: (line := shown(client))[0].startswith(kept) and not line[1])
        client.env["TZ"] = shell
        assert client.json("today")["total"]["credits"] == 6
        assert shown(client)[0].startswith("session 6.00 cr | today 6.00 cr")
        client.configure("timezone = 'UTC'")
        eventually(lambda: not shown(client)[1])


def test_a_session_in_a_folder_that_the_sidecar_does_not_follow_is_read(client):
    def shown_for(transcript):
        given = {"session_id": SESSION, "transcript_path": str(transcript)}
        return shown(client, stdin=json.dumps(given).encode())

    usual = write_transcript(client.home, [call("a", 3)])
    moved = write_transcript(client.root, [call("b", 1)])
    with client.serving():
        eventually(lambda: not shown_for(usual)[1])
        client.env["CODEBUDDY_CONFIG_DIR"] = str(client.root / ".codebuddy")
        assert shown_for(moved)[0].startswith("session 4.00 cr")


def test_the_question_names_every_setting_that_the_figures_depend_on():
    # The preferences' `attributes` are the setting `keep_attributes`, which changes no figure.
    assert set(SHOWN_SETTINGS) == set(Preferences.__struct_fields__) & set(ABOUT) - {"attributes"}


def test_a_result_serves_only_its_question_and_inputs_until_it_expires(tmp_path):
    path = tmp_path / layout.LAST_STATUS
    files.save(path, "q", "i", b'{"calls": 1}')
    assert files.load(path, "q", "i") == files.load(path, "q") == {"calls": 1}
    assert files.load(path, "other") is files.load(path, "q", "other") is None
    files.save(path, "q", "i", b'{"calls": 1}', time.time() - 1)
    assert files.load(path, "q") is None


def test_a_failure_is_the_line_and_no_module_comes_from_the_project(client):
    (client.root / "msgspec.py").write_text("raise SystemExit")
    client.configure("monthly_credits = 2,000")
    assert "without commas" in shown(client)[0]


@pytest.mark.parametrize(
    ("left", "accuracy", "words", "colour"),
    [
        (26, "exact", "26.00 cr left", "green"),
        (25, "at_most", "≤25.00 cr left", "yellow"),
        (10, "estimated", "~10.00 cr left", "red"),
        (-3, "at_most", "≥3.00 cr over", "red"),
        (None, "at_most", "? of 100.00 cr left", None),
    ],
)
def test_each_limit_is_coloured_as_it_runs_out(left, accuracy, words, colour):
    limit = {"name": None, "unit": "credits", "size": 100, "left": left, "accuracy": accuracy}
    today = [5, False, 2.5, False, 900, False, 0.1, "codex"]
    figures = {
        "currency": "USD",
        "sessions": {"s": [None, False, 1.25, False, 400, False, None, "codex"]},
        "products": {"": {"today": today, "limits": [limit | {"unmatched": []}]}},
    }
    styled = click.style(words, fg=colour) if colour else words
    assert status_line(figures, Given("s"), None) == f"session $1.25 | today $2.50 | {styled}"


def test_each_client_has_its_own_day_and_the_budgets_that_it_can_use_up(local):
    db = published(
        local,
        [
            {"product": product, "credits": credits, "at": MINUTE_AGO}
            for product, credits in (("codebuddy", 3.0), ("workbuddy", 4.0), ("claude-code", None))
        ],
    )
    budgets = (
        Budget(name="all", tokens=900, period="day"),
        Budget(name="codex", tokens=900, period="day", where={"product": "codex"}),
    )
    settings = replace(local.settings, timezone=NOON_ZONE, monthly_credits=50, budgets=budgets)
    with db:
        products = status(db, settings.preferences(), datetime.now(UTC))["products"]
    names = {p: [limit["name"] for limit in own["limits"]] for p, own in products.items()}
    assert names["claude-code"] == ["all"] and names["codex"] == ["all", "codex"]
    assert names["codebuddy"] == [None, "all"] and names[""] == [None, "all", "codex"]
    today = {product: own["today"] for product, own in products.items()}
    assert (
        today["codebuddy"].credits == 7 and today["claude-code"].credits is today["codex"] is None
    )
    assert today[""].tokens == today["codebuddy"].tokens + today["claude-code"].tokens


@pytest.mark.slow
def test_in_claude_code_it_shows_and_keeps_that_clients_windows(client):
    write_transcript(client.home, [call("a", 3)])
    (client.home / ".claude").mkdir()
    soon = time.time() + 80.5 * 60
    given = {
        "session_id": "new",
        "transcript_path": str(client.home / ".claude" / "projects" / "app" / "new.jsonl"),
    }
    assert shown(client, stdin=json.dumps(given).encode())[0] == "session - | today 0"
    given["context_window"] = {"used_percentage": 42.4}
    given["rate_limits"] = {
        "five_hour": {"used_percentage": 96, "resets_at": soon},
        "seven_day": {"used_percentage": 41.0, "resets_at": soon + 86_400},
        "seven_day_opus": {"used_percentage": "9"},
    }
    line = client.run("statusline", stdin=json.dumps(given).encode())
    assert click.style("5h 96% (resets in 1h20m)", fg="red") in line
    assert click.unstyle(line).endswith("| 7d 41% | context 42%\n")
    limits = client.json("limits")
    found = [(w["subscription"], w["minutes"], w["share"], w["state"]) for w in limits["windows"]]
    assert found == [("~/.claude", 300, 0.96, "runs_out"), ("~/.claude", 10_080, 0.41, "lasts")]
    assert limits["allowance"]["left"] == 97
    assert "Credit allowance: 3.00 of 100.00" in client.run("limits")
