"""The structs that reports return, against the published views and the saved JSON."""

from datetime import UTC, datetime

import msgspec
import pytest

from buddyledger.model.counts import Counts
from buddyledger.reports.calls import Rate, list_calls
from buddyledger.reports.formats import plain
from buddyledger.reports.query.paging import EVERYTHING
from buddyledger.reports.query.rows import column_names, flatten
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.report import Report, ReportQuestion, Request
from buddyledger.reports.usage import usage
from buddyledger.store.published.reader import open_published
from support.calls import published
from support.local import LocalLedger

NAMES = ("team", "dimensions")
EVERY_CALL = Selection(Preferences(attributes=NAMES, monthly_credits=5))
COUNTS = [Counts(100, 1, 60), Counts(50, 1, None, 20), Counts(30, 1), Counts(0, 1, 0)]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    local = LocalLedger(tmp_path_factory.mktemp("rows"))
    own = {"attributes": '{"dimensions": "3"}', "credits": 1}
    calls = [{"counts": c, "at": n, "session_id": f"s{n}"} | own for n, c in enumerate(COUNTS)]
    published(local, calls).close()
    with open_published(local.settings.published, NAMES) as connection:
        yield connection
    local.close()


def test_calls_and_rates_have_a_field_for_each_published_column_in_order(db):
    call, columns = list_calls(db, EVERY_CALL)[0], db.table("calls").columns
    assert call.dimensions == {"team": None, "dimensions": "3"}
    assert list(flatten(call))[: len(columns)] == columns
    assert column_names(Rate) == db.table("rates").columns


def test_the_cache_hit_rate_is_the_same_for_a_call_and_for_its_group(db):
    groups = usage(db, EVERY_CALL, ["session"])
    rates = [0.6, 0, None, None]
    assert [call.cache_hit_rate for call in list_calls(db, EVERY_CALL)] == rates
    assert [row.cache_hit_rate for row in groups.rows] == rates
    assert groups.total.cache_hit_rate == 60 / 150


@pytest.mark.parametrize("speed", [False, True])
def test_a_report_is_the_same_after_it_was_saved(db, speed):
    request = Request(EVERY_CALL, ["session", *NAMES], EVERYTHING, "tokens", False, speed, True)
    found = ReportQuestion(request, datetime.now(UTC)).answer(db)
    saved = msgspec.json.decode(msgspec.json.encode(found), type=Report)
    assert repr(plain(saved)) == repr(plain(found))
