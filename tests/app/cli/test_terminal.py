"""The terminal as a person uses it: everyday commands, and the settings file."""

import json
import os
import sys
import time
import tomllib

import pytest
from click.testing import CliRunner

from buddyledger.app.cli.group import cli
from buddyledger.app.config.loading import load
from buddyledger.internal.i18n import CHINESE, ENGLISH
from buddyledger.internal.text import width_of
from buddyledger.model.errors import UserError
from support.samples import START, line, write_transcript
from support.today import NOON_ZONE

LONG = "a-project-with-a-very-long-name-that-ends-in-"


@pytest.fixture
def run(product, monkeypatch):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in (product.env | {"COLUMNS": "80", "PYTEST_CURRENT_TEST": ""}).items():
        monkeypatch.setenv(name, value)

    def invoke(*args):
        done = CliRunner().invoke(cli, args, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    return invoke


def test_everyday_reports(run, product):
    now = int(time.time() * 1000) - START
    for day in range(20):
        fields = {"sessionId": f"01a2ca8b-{day:04x}-7000", "cwd": f"/src/{LONG}{day % 2}"}
        at, usage = now - day * 86_400_000, {"credit": day}
        one = line(day, 10**6 + day, at=at, usage=usage, model=LONG, **fields)
        write_transcript(product.home, [one], f"{day}")
    product.configure(f"timezone = '{NOON_ZONE}'\ncurrency = 'CNY'\ncredit_price = 0.5")
    assert "6 more rows" in run() and "20,000,390" in run()
    assert len(json.loads(run("--json"))["rows"]) == 20
    assert json.loads(run("Yesterday", "--json"))["total"]["credits"] == 1
    assert "¥95.00" in run("--unit", "credits")
    with pytest.raises(UserError, match="currency_rate"):
        run("--unit", "money")

    sessions = run("--by", "session", "--limit", "2").splitlines()
    assert sessions[2].startswith("01a2ca8b-0013 ") and "-in-1 " in sessions[2]
    calls = run("--calls", "--session", "01A2CA8B-0013", "--sort", "credits").splitlines()
    assert calls[2].split()[-2] == "19.00"
    assert max(map(width_of, sessions + calls)) <= 80
    assert "01a2ca8b-0013-7000" in run("explain", calls[2].split()[2].upper())
    assert f"Did you mean {LONG}" in run("coverage", "--project", "long-name")


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("monthly_credits = 2,000", "without commas"),
        ("monthly_credits = '2,000'", "without commas"),
        ("cycle_day = 1\r\ncurrency = “CNY”\r\n", "Chinese or curly"),
        ("cycle_day ＝ 1", "full-width"),
        ("currency = CNY", "in quotation marks"),
        ('data_dir = "C:\\Users\\me"', "Windows path"),
        ("[aliases]\na = 'b'\ntimezone = 'UTC'", "timezone stands below [aliases]"),
        ("[attributes]\nhost = 'a'\ncycle_day = 2", "cycle_day stands below [attributes]"),
        ("[[prices]]\ninput = 1\noutput = 1\nmonthly_credits = 5", "below [[prices]]"),
    ],
)
def test_a_mistake_in_the_settings_file_is_named(run, product, saved, cause):
    product.config.write_bytes(saved.encode())
    with pytest.raises(UserError) as raised:
        load({})
    assert cause in str(raised.value)
    assert ("Windows" in str(raised.value)) == ("Windows" in cause)


def test_a_settings_file_that_notepad_named_is_noticed(run, monkeypatch, product):
    default = product.root / "default.toml"
    monkeypatch.setattr("buddyledger.app.config.locations.default_config", lambda: default)
    monkeypatch.delenv("BUDDYLEDGER_CONFIG")
    default.with_suffix(".toml.txt").touch()
    with pytest.raises(UserError, match=r"default\.toml\.txt is not read"):
        load({})


def test_a_root_may_name_its_projects_folder(run, product):
    write_transcript(product.root, [line("a")], root="elsewhere")
    inner = product.root / "elsewhere" / "projects"
    assert json.loads(run("--json", "--codebuddy-roots", str(inner)))["total"]["calls"] == 1


def test_config_creates_the_file_and_shows_where_each_value_comes_from(run, product, monkeypatch):
    product.config.unlink()
    editor = product.root / "editor.py"
    editor.write_text(
        "import pathlib, re, sys; file = pathlib.Path(sys.argv[1])\n"
        "file.write_text(re.sub(r'(?m)^# (?=\\S+ = |\\[)', '', file.read_text()))"
    )
    monkeypatch.setenv("EDITOR", f'"{sys.executable}" "{editor}"')
    monkeypatch.setenv("BUDDYLEDGER_FORWARD_TOKEN", "hunter2")
    assert "monthly_credits      2000  (file)" in run("config", "--edit")
    assert tomllib.loads(product.config.read_text())["aliases"]
    flags = ("config", "--cycle-day", "5", "--forward", "https://me:hunter2@hub.example")
    found = json.loads(run(*flags, "--json"))["settings"]
    assert found["cycle_day"] == {"value": 5, "origin": "--cycle-day"}
    assert found["forward_token"]["origin"] == "BUDDYLEDGER_FORWARD_TOKEN"
    assert "hunter2" not in run(*flags) + run(*flags, "--json")


def test_shortcuts_are_reports_and_take_a_range(run, product):
    write_transcript(product.home, [line("a"), line("b", at=40 * 86_400_000)])
    names = {"daily": "day", "weekly": "week", "monthly": "month", "sessions": "session"}
    for name, by in (names | {"models": "model"}).items():
        assert run(name, "--json") == run("--by", by, "--json")
    found = json.loads(run("daily", "--by", "model", "2026-09", "--json"))
    assert (found["by"], found["total"]["calls"]) == (["day", "model"], 1)
    assert run("help", "service", "install") == run("service", "install", "--help")


@pytest.mark.parametrize(("typed", "meant"), [("Modles", "models"), ("yesterdy", "yesterday")])
def test_an_unknown_word_suggests_the_nearest(run, typed, meant):
    assert f"Did you mean {meant}?" in CliRunner().invoke(cli, [typed]).output


@pytest.mark.parametrize("language", [ENGLISH, CHINESE])
def test_no_row_wraps_and_no_table_mixes_short_and_full_counts(run, product, speak, language):
    usage = {"credit": 12_345.5, "prompt_cache_hit_tokens": 10**9}
    lines = [
        line(n, 2 * 10**9, 10**7, usage=usage, model=f"{LONG}{n}", cwd=f"/支付网关服务端{n}")
        for n in range(3)
    ]
    write_transcript(product.home, lines)
    product.configure("credit_price = 0.5")
    speak(language)
    for by in ("model", "product,model", "day,project,model"):
        shown = run("--by", by).splitlines()
        assert max(map(width_of, shown)) <= 80
        assert set(shown[1]) == set(shown[5]) == {"-"}
        assert "2.01B" in shown[2] and ",000" not in "".join(shown[:7])


def test_a_pipe_keeps_every_column_and_name_on_one_line(run, product, monkeypatch):
    monkeypatch.delenv("COLUMNS")
    write_transcript(product.home, [line("a", 10**6, model=LONG)])
    header, _, row, *_ = run("--by", "product,model").splitlines()
    assert "Cache wr" in header and row.split()[:3] == ["codebuddy", LONG, "1"]
