"""Leaving out the files beyond a range changes no figure."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from buddyledger.reports.query.narrowing import narrowed
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.usage import usage
from buddyledger.store.published import periods
from support.calls import published
from support.samples import START

NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)
# A millisecond to either side of the ends of days, months and years.
MOMENTS = [
    NEW_YEAR + timedelta(days, milliseconds=ms)
    for days in (-4000, -365, -31, 0, 1, 2, 31, 59)
    for ms in (-1, 0)
]


@pytest.mark.parametrize("most", [0, 3, 6])
def test_every_range_counts_its_calls_however_they_are_split_into_files(local, monkeypatch, most):
    monkeypatch.setattr(periods, "MOST_OBSERVATIONS", dict.fromkeys((2, 3, 4, 7, 9), most))
    db = published(local, [{"at": round(at.timestamp() * 1000) - START} for at in MOMENTS])
    chance = random.Random(most)
    for _ in range(15):
        first, last = sorted(chance.sample(range(len(MOMENTS)), 2))
        selection = Selection(since=MOMENTS[first], until=MOMENTS[last])
        assert usage(db, selection).total.calls == last - first
    with narrowed(db, Selection(since=MOMENTS[-1] + timedelta(9999))):
        assert db.execute("SELECT count(*) FROM calls").fetchall() < [(len(MOMENTS) / 2,)]
    assert usage(db, Selection()).total.calls == len(MOMENTS)
