"""Single calls, a few at a time."""

from datetime import UTC, datetime, timedelta

import pytest

from buddyledger.reports import calls
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.store.published import periods
from support.calls import published
from support.samples import START

HOUR_MS = 3_600_000
FIRST = datetime.fromtimestamp(START / 1000, UTC)
# Three calls at each moment, every seven hours and a bit.
CALLS = [{"input_tokens": n + 1, "at": n // 3 * (7 * HOUR_MS + 1234)} for n in range(60)]


@pytest.fixture
def db(local, monkeypatch):
    monkeypatch.setattr(periods, "MOST_OBSERVATIONS", dict.fromkeys(periods.MOST_OBSERVATIONS, 3))
    monkeypatch.setattr(calls, "STRETCH_CALLS", 7)
    with published(local, CALLS) as opened:
        yield opened


@pytest.mark.parametrize(
    ("bounds", "first", "last"),
    [
        ({}, 1, 60),
        ({"since": FIRST + timedelta(hours=7, seconds=1), "until": FIRST + timedelta(5)}, 4, 54),
        ({"since": FIRST, "horizon": FIRST + timedelta(3)}, 1, 33),
    ],
)
def test_batches_hold_each_call_of_the_range_once_and_in_order(db, bounds, first, last):
    batches = list(calls.call_batches(db, Selection(Preferences("UTC"), **bounds)))
    found = [call for batch in batches for call in batch]
    assert max(map(len, batches)) < 12
    assert sorted(call.input_tokens for call in found) == list(range(first, last + 1))
    assert found == sorted(found, key=lambda call: (call.started_at, call.call_id))


def test_batches_may_be_abandoned_after_their_connection_has_closed(db):
    batches = calls.call_batches(db, Selection())
    assert len(next(batches)) == 9
    db.close()
    batches.close()
    assert list(batches) == []
