"""Which days share a published file."""

import random
from datetime import date, timedelta

import pytest

from buddyledger.store.published import periods

EPOCH = date(1970, 1, 1)


def days_from(first, counts):
    start = (first - EPOCH).days
    return [(start + n, "stamp", count) for n, count in enumerate(counts) if count is not None]


@pytest.mark.parametrize(
    "period", ["20", "202", "2028", "2028-02", "2028-02-0", "2028-02-2", "2028-12-3", "2028-02-29"]
)
def test_a_periods_bounds_hold_exactly_the_dates_that_begin_with_its_name(period):
    start, end = periods.bounds(period)
    days = start - timedelta(1), start, end - timedelta(1), end
    assert [str(day).startswith(period) for day in days] == [False, True, True, False]


def test_a_busy_month_is_split_by_ten_days_and_those_by_day():
    days = days_from(date(2026, 9, 8), [20_000, 20_000, 30_000, 30_000])
    assert list(periods.group_days(days)) == ["2026-09-0", "2026-09-10", "2026-09-11"]


def test_the_earlier_days_keep_their_file_until_the_period_ends():
    days = days_from(date(2026, 9, 8), [3000, 3000, None, 1])
    past = "2026-09-01--2026-09-09"
    assert list(periods.group_days(days[:2], date(2026, 9, 10))) == [past]
    assert list(periods.group_days(days, date(2026, 9, 11))) == [past, "2026-09-10--2026-09-30"]
    assert list(periods.group_days(days, date(2026, 10, 1))) == ["2026-09"]


@pytest.mark.parametrize("seed", range(30))
def test_each_day_is_in_the_one_period_whose_bounds_hold_it(seed):
    chance, first = random.Random(seed), date(2027, 12, 1)
    counts = (None, 0, 1, 10 ** chance.randint(1, 4), 3 * 10 ** chance.randint(1, 4))
    days = days_from(first, chance.choices(counts, k=100))
    grouped = periods.group_days(days, first + timedelta(chance.randrange(100)))
    assert [day for own in grouped.values() for day in own] == days
    for name, own in grouped.items():
        start, end = periods.bounds(name)
        assert own == [day for day in days if start <= EPOCH + timedelta(day[0]) < end]
