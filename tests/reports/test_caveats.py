"""Which caveats each view gets, and that every front end has words for them."""

import re
from pathlib import Path

import msgspec
import pytest

from buddyledger import web
from buddyledger.app.cli import report_notes, why_notes
from buddyledger.model.counts import Counts
from buddyledger.reports import caveats
from buddyledger.reports.footnotes import LeftOut, footnotes
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.usage import usage
from support.calls import published
from support.local import LocalLedger

YUAN = Preferences(credit_products=("codebuddy",), credits_currency="CNY")
WARM_UPS = [LeftOut("codex", "warm_up", 2, 50)]
OF_COST, OF_TOKENS = "list_price no_currency_rate", "without_counts partial_calls"


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    """Of calls for which every caveat holds."""
    local = LocalLedger(tmp_path_factory.mktemp("caveats"))
    calls = [
        {"counts": Counts(900, 100, 0), "model": "gpt-4o", "credits": 2},
        {"counts": Counts(400, 100), "model": "gpt-4o"},
        {"counts": Counts(70, None, 0), "model": "unlisted", "product": "codex"},
        {"counts": Counts()},
    ]
    with published(local, calls) as db:
        yield usage(db, Selection(YUAN)).total, footnotes(db, Selection(YUAN)), YUAN
    local.close()


def kinds(found):
    return " ".join(caveat["kind"] for caveat in msgspec.to_builtins(found))


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("tokens", f"{OF_COST} {OF_TOKENS} unsplit_input without_price without_credits"),
        ("money", f"{OF_COST} {OF_TOKENS} unsplit_input without_price"),
        ("points", f"list_price {OF_TOKENS} unsplit_input without_price"),
        ("credits", "without_counts without_credits"),
    ],
)
def test_a_report_words_the_caveats_of_its_unit(figures, capsys, unit, expected):
    found = caveats.for_report(*figures, unit, WARM_UPS, 3)
    assert kinds(found) == f"{expected} uncounted_records skipped_records"
    report_notes.print_caveats(found, unit, YUAN)
    said = capsys.readouterr().out
    assert "2 Codex warm-ups with 50 tokens" in said
    assert ("Credits are at least 2.00" in said) == ("without_credits" in expected)


@pytest.mark.parametrize(
    ("unit", "missing"),
    [
        ("tokens", "1 call without counts; the unreported part of 1 call; 2 records"),
        ("money", "1 call without a price"),
        ("credits", "2 calls that reported no credits (~1.00 for 1 of them); 1 call not billed"),
    ],
)
def test_why_words_the_caveats_of_its_unit(figures, unit, missing):
    assert missing in why_notes.sentences(caveats.for_spending(*figures, unit, WARM_UPS))[-1]


def test_the_page_has_words_for_every_caveat_that_it_gets(figures):
    script = Path(web.__file__).with_name("static") / "views" / "summary.js"
    notes = script.read_text(encoding="utf-8").partition("const NOTES = {")[2].partition("\n};")[0]
    worded = re.findall(r"^  (\w+):", notes, re.MULTILINE)
    assert kinds(caveats.for_page(*figures, 3)).split() == worded
