"""The overview, and what else only a terminal gets."""

import re
import signal
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from buddyledger.app.cli.first_screen import print_first_screen
from buddyledger.internal.i18n import CHINESE, ENGLISH
from buddyledger.internal.text import width_of
from buddyledger.reports.budgets.setting import Budget
from buddyledger.reports.overview import overview
from buddyledger.store.published.reader import open_published
from support import calls, several_clients
from support.local import LocalLedger
from support.product import COMMAND, eventually
from support.samples import START, line, write_transcript
from support.terminal import on_a_terminal, shown

ROOT = Path(__file__).parents[3]
NOW = datetime(2026, 9, 24, 9, 30, tzinfo=UTC)
SOON_AFTER_START = datetime.fromtimestamp(START / 1000, UTC) + timedelta(hours=1)


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    settings = {"timezone": "UTC", "monthly_credits": 200.0, "prices": several_clients.PRICES}
    local = LocalLedger(tmp_path_factory.mktemp("months"), **settings)
    several_clients.fill(local, NOW, days=45)
    local.close()
    with open_published(local.settings.published) as db:
        yield db, local.settings.preferences()


@pytest.fixture
def draw(monkeypatch, capsys):
    def lines(db, preferences, now=NOW, columns=80, height=24):
        monkeypatch.setenv("COLUMNS", str(columns))
        monkeypatch.setenv("LINES", str(height))
        print_first_screen(overview(db, preferences, now), preferences, now)
        return capsys.readouterr().out.splitlines()

    return lines


@pytest.mark.parametrize("language", [ENGLISH, CHINESE])
def test_a_crowded_screen_fits_and_keeps_the_most_pressing_limit(months, draw, speak, language):
    db, preferences = months
    budgets = (
        Budget(name="项目预算" * 9, tokens=10**9, period="month", each="project"),
        Budget(name="tight", money=1, period="month"),
    )
    crowded = replace(preferences, budgets=budgets, credit_price=1e4, currency_rate=1e4)
    speak(language)
    for columns in (50, 80, 120):
        screen = draw(db, crowded, columns=columns)
        assert len(screen) < 24 and max(map(width_of, screen)) <= columns, "\n".join(screen)
        assert any(row.startswith("tight ") for row in screen)


def test_its_figures_are_those_of_the_calls(months):
    db, preferences = months
    found = overview(db, preferences, NOW)
    recent = "FROM calls WHERE started_at >= '2026-08-26'"
    assert db.sql(f"SELECT count(*) {recent}").fetchall() == [(found.days.total.calls,)]
    assert db.sql("SELECT count(*) FROM calls").fetchall() == [(found.everything.calls,)]
    query = f"SELECT product, sum(total_tokens) {recent} GROUP BY 1 ORDER BY 2 DESC"
    products = [(row.dimensions["product"], row.total_tokens) for row in found.products.rows]
    assert products == db.sql(query).fetchall()


def test_without_recent_calls_it_shows_the_last_days_that_had_any(months, draw):
    screen = "\n".join(draw(*months, now=NOW + timedelta(400)))
    assert "2026-09-24 " in screen and "no calls yet" in screen and "30 days" not in screen
    assert "Claude Code 5h" not in screen


@pytest.mark.parametrize(
    ("other", "unit", "note"),
    [
        ({"credits": 1.0}, "credits", None),
        ({}, "tokens", "Credits lack 1 call, estimated at 2.00."),
        ({"product": "codex", "model": "unlisted"}, "tokens", "1 call has no price."),
    ],
)
def test_bars_compare_only_what_every_call_has(local, draw, other, unit, note):
    with calls.published(
        local, [{"credits": 2.0, "model": "gpt-4o"}, {"at": 9000, "model": "gpt-4o", **other}]
    ) as db:
        screen = draw(db, local.settings.preferences(), SOON_AFTER_START)
    assert screen[0].endswith(f"by {unit}")
    assert note in " ".join(screen) if note else "Credits lack" not in " ".join(screen)


@pytest.mark.slow
def test_a_terminal_gets_summaries_and_a_pipe_every_row(product):
    for day in range(30):
        one = line(day, at=-day * 86_400_000, sessionId=f"{day:08}")
        write_transcript(product.home, [one], f"{day}")
    assert re.search("^Models", shown(product), re.M)
    assert product.run().startswith("Day ") and "Models" not in product.run()
    assert "10 more rows" in shown(product, "sessions")
    assert "more rows" not in product.run("sessions")
    summary = shown(product, "coverage")
    assert summary.startswith("Adding up every record") and len(summary.splitlines()) < 24
    with on_a_terminal(product, "daily", "--watch", lines=12) as terminal:
        eventually(lambda: "Watching" in terminal.read())
        header, *_, last_day, _, total, _ = rows = terminal.read().splitlines()
    assert [row[:5] for row in (header, total)] == ["Day  ", "Total"] and len(rows) == 12
    assert last_day.startswith("2026-09-29")
    assert product.run("coverage").count("\n2026-") == 30


@pytest.mark.slow
@pytest.mark.parametrize("args", [(), ("models",), ("coverage",), ("why", "all")])
def test_watching_redraws_when_a_call_arrives_and_ends_quietly(product, args):
    first, second = ("in 1 call", "in 2 calls") if "why" in args else ("1,001", "3,003")
    write_transcript(product.home, [line("a", 1000, 1)])
    with on_a_terminal(product, *args, "--watch") as terminal:
        eventually(lambda: first in terminal.read())
        write_transcript(product.home, [line("b", 2000, 2)], "another")
        eventually(lambda: second in terminal.read())
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.process.wait(60) == 0
        assert "Abort" not in terminal.read()


@pytest.mark.parametrize("form", ["json", "csv", "table"])
def test_watching_gives_a_pipe_what_the_command_alone_prints(product, form):
    write_transcript(product.home, [line("a", 1000, 1, model="混元")])
    command = ["models", "--format", form]
    expected, printed = product.run(*command).encode(), product.root / "printed"
    with printed.open("wb") as file:
        watching = subprocess.Popen([COMMAND, *command, "--watch"], env=product.env, stdout=file)
    try:
        eventually(lambda: watching.poll() is not None or printed.stat().st_size >= len(expected))
    finally:
        watching.kill()
        watching.wait(60)
    assert printed.read_bytes() == expected
