"""The command `why`, on the recordings and on a day with a pause in it."""

import re
import time
from decimal import Decimal
from pathlib import Path

import pytest

from buddyledger.app.cli import why_words
from buddyledger.internal.text import width_of
from buddyledger.reports.why import findings
from buddyledger.reports.why.figures import CheaperModel
from buddyledger.reports.why.findings import THRESHOLDS
from support.product import Product
from support.samples import SESSION, START, line, write_transcript
from support.today import NOON_ZONE

MANUAL = (Path(__file__).parents[3] / "docs" / "reference.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def paused(tmp_path_factory):
    """Six calls on 2026-09-29, with a pause before the last, and one call now."""
    product, tool = Product(tmp_path_factory.mktemp("paused")), {"name": "\x1b[31m读取"}
    lines = [
        line(n, 9000 + 1000 * n, at=at, usage={"credit": 1.11, "cached_tokens": cached}) | tool
        for n, (at, cached) in enumerate([*((n, 8000) for n in range(5)), (600_000, 0)])
    ]
    now = line("now", 777, model="unlisted", at=int(time.time() * 1000) - START, sessionId="other")
    write_transcript(product.home, [*lines, now])
    product.configure(f"timezone = '{NOON_ZONE}'")
    return product


def test_the_screen_fits_80_columns_and_adds_up_as_printed(filled):
    shown = filled.run("why", "all")
    assert shown.startswith("In all: 540.17 credits, and apart from that ")  # On their own key.
    assert "\n540.17 credits in 119 calls" in shown
    assert max(map(width_of, shown.splitlines())) <= 80
    parts = re.findall(r"^\w.*? ~?([\d.]+) +(\d+)%$", shown.split("\n\n")[2], re.MULTILINE)
    assert [sum(map(Decimal, column)) for column in zip(*parts, strict=True)] == [
        Decimal("540.17"),
        100,
    ]


@pytest.mark.parametrize(
    ("unit", "missing"),
    [
        ("credits", "16 calls not billed in credits"),  # The recordings use their own key.
        ("money", "5 calls without counts; 2 calls without a price"),
    ],
)
def test_one_short_note_says_what_the_total_lacks(filled, unit, missing):
    shown = filled.run("why", "all", "--unit", unit)
    note = shown.split("\n\n")[-1]
    assert f"Not in the total: {missing}" in " ".join(note.split())
    assert len(note.splitlines()) <= 3 and len(shown.splitlines()) <= 40


def test_credits_are_a_lower_bound_where_a_billed_call_reported_none(paused):
    shown = " ".join(paused.run("why", "all").split())
    assert shown.startswith("In all: at least 6.66 credits in 7 calls")
    assert "Not in the total: 1 call that reported no credits" in shown


def test_a_session_is_taken_whole_by_the_start_of_its_id(paused):
    shown = paused.run("why", SESSION[:8])
    assert shown.startswith(f"Session {SESSION[:8]}: 6.66 credits in 6 calls.")
    assert "* 1 pause of over five minutes let the cache expire." in shown
    assert "\x1b" not in shown


def test_the_default_is_today_in_a_unit_that_is_known(paused):
    found = paused.json("why")
    assert (found["unit"], found["amount"], found["findings"]) == ("tokens", 787, [])
    assert paused.run("why", "--unit", "credits").startswith("Today: unknown credits in 1 call.")


def test_one_list_is_shown_at_length(paused):
    assert re.search(r"Tool results +6 +4,950", paused.run("why", "2026-09", "--by", "tool"))


def test_what_is_neither_a_range_nor_a_session_is_refused(paused):
    assert "'yesterdy' is neither a range" in paused.refusal("why", "yesterdy")
    assert "either as '7d' or with --since" in paused.refusal("why", "7d", "--since", "2d")


def test_the_manual_names_every_key_of_the_json(filled):
    found = filled.json("why", "all")
    lists = ("parts", "tools", "cache_breaks", "turns", "models")
    keys = {*found, *(key for name in lists for key in found[name][0])}
    keys |= {*found["ways_of_paying"][0], *CheaperModel.__struct_fields__}
    keys |= {*why_words.PARTS, *why_words.CAUSES, *THRESHOLDS}
    assert {key for key in keys if f"`{key}`" not in MANUAL} == set()


@pytest.mark.parametrize("kind", THRESHOLDS)
def test_every_finding_is_worded_with_its_figure(kind):
    place = (SESSION, "shop", "2026-09-29 08:00:00")
    shape, *figures = {
        "tool": (findings.ToolFinding, "Read", 3, 900),
        "long_context": (findings.LongContextFinding, 9, 150_000),
        "model": (findings.ModelFinding, "hy3", 0.1),
        "session": (findings.SessionFinding, *place),
        "turn": (findings.TurnFinding, *place, "t", 9),
    }.get(kind, (findings.BreaksFinding, 12, 900) if "breaks" in kind else (findings.Finding,))
    finding = shape(kind, 124, 0.31, *figures)
    sentence = why_words.sentence(finding, "{} credits".format, {SESSION: SESSION[:8]})
    assert "124 credits, 31% of the total" in sentence
