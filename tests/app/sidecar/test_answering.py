"""A running sidecar answers a report, with the command's own settings, zone and language."""

import json
from datetime import UTC, datetime

import msgspec

from buddyledger.app.writer.mailbox import RequestFile
from buddyledger.app.writer.requests import Question, Scan
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.report import ReportQuestion, Request
from support.product import eventually
from support.samples import line, write, write_transcript

BUDGET = "[[budgets]]\ncredits = 50\nperiod = 'week'"


def reported(product, *flags):
    """What is printed, and whether the command loaded DuckDB for it."""
    (product.data / "last-report.json").unlink(missing_ok=True)
    done = product.attempt(*flags, prefix=("/usr/bin/env", "PYTHONPROFILEIMPORTTIME=1"))
    assert done.returncode == 0, done.stderr
    return done.stdout, " duckdb" in done.stderr


def answered(product, *flags):
    """A busy machine can make the command stop waiting, and read the files itself."""
    return eventually(lambda: not (found := reported(product, *flags))[1] and found[0])


def test_the_answer_is_the_commands_own_and_misses_no_call(product):
    lines = [line("a", 1, usage={"credit": 2}), line("b", 20, at=-9 * 3_600_000, model="glm-5")]
    write_transcript(product.home, lines)
    product.configure(BUDGET)
    questions = [
        ("--json", "--timezone", "America/Lima", "--since", "2026-09", "--model", "h*"),
        ("--by", "model,hour", "--language", "zh", "--currency", "CNY", "--currency-rate", "7"),
        ("overview", "--language", "zh"),
        ("--speed", "--format", "csv"),
    ]
    alone = [reported(product, *flags) for flags in questions]
    assert all(loaded for _, loaded in alone)
    with product.serving():
        assert [answered(product, *flags) for flags in questions] == [text for text, _ in alone]
        for n in range(1, 6):
            write_transcript(product.home, [line(f"new {n}", 100)], f"session-{n}")
            total = json.loads(reported(product, "--json")[0])["total"]
            assert total["input_tokens"] == 21 + 100 * n


def test_a_command_in_another_zone_or_after_a_kill_reads_for_itself(product):
    write_transcript(product.home, [line("a", 1, at=-9 * 3_600_000)])
    sidecar = product.start()
    assert "2026-09-28" in answered(product, "--json")
    product.env["TZ"] = "Asia/Shanghai"
    text, loaded = reported(product, "--json")
    assert loaded and json.loads(text)["rows"][0]["day"] == "2026-09-29"
    sidecar.kill()
    assert reported(product, "--json") == (text, True)


def test_a_question_that_fails_in_any_way_gets_no_answer_and_spares_the_sidecar(product):
    write_transcript(product.home, [line("a", 1)])
    request = Request(Selection(), ["day"], Page(), "no such unit", False, False, False)
    asked = msgspec.json.encode(ReportQuestion(request, datetime.now(UTC)))
    scan = Scan([], question=Question(msgspec.Raw(asked), (), "en", None))
    with product.serving() as sidecar:
        posted = RequestFile.post(product.data, scan)
        reply = eventually(
            lambda: sidecar.is_up() and (r := posted.read_reply()) and r.finished and r
        )
        assert (reply.answer, reply.error) == (None, None)
        assert json.loads(answered(product, "--json"))["total"]["input_tokens"] == 1


def test_forgetting_deletes_the_answer_that_a_killed_command_left(product):
    write_transcript(product.home, [line("a")])
    left = write(product.data / "requests" / f"{'0' * 16}.answer", b'{"answer": "demo-app"}')
    (product.data / ".buddyledger").touch()
    product.run("forget", "--all", "--yes")
    assert not left.exists()
