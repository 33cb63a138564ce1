from datetime import UTC, date, datetime, timedelta

import pytest

from buddyledger.reports.query import periods

NOW = datetime(2026, 9, 1, tzinfo=UTC)


class WindowsDatetime(datetime):
    """Windows converts to and from its own zone only within these years."""

    def astimezone(self, tz=None):
        known = date(1970, 1, 2) < self.date() < date(3001, 1, 1)
        if None in (tz, self.tzinfo) and not known:
            raise OSError(22, "Invalid argument")
        return super().astimezone(tz)


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("1970-01-01", date(1970, 1, 1)),
        ("1900-02", date(1900, 2, 1)),
        ("1968-02-29T00:00", date(1968, 2, 29)),
        ("9000-06-01", date(9000, 6, 1)),
    ],
)
def test_a_date_beyond_what_the_system_converts_is_a_local_midnight(monkeypatch, text, day):
    monkeypatch.setattr(periods, "datetime", WindowsDatetime)
    bound = periods.read_bound(text, None, NOW, end=False)
    assert periods.local_date(bound, None) == day
    assert periods.local_date(bound - timedelta(seconds=1), None) == day - timedelta(1)
