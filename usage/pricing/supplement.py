"""What genai-prices lacks or gets wrong, from the two files in `tables/`."""

import os
import tomllib
from datetime import date, time
from fnmatch import fnmatchcase
from functools import cache

import msgspec

from buddyledger.usage.pricing.prices import Price, amounts_of, latest_last, schedule_of
from buddyledger.usage.pricing.schedules import Point, Quote, Schedule, day_number

TABLES = os.path.join(os.path.dirname(__file__), "tables")
_SATURDAY = 5


class Row(Price, frozen=True, kw_only=True):
    """A model's price. It applies unless genai-prices has an entry other than `replaces`."""

    reasoning: float | None = None
    replaces: str | None = None
    source: str
    via: str | None = None  # The package that it was taken from.
    checked: date


class _Rule(msgspec.Struct, forbid_unknown_fields=True):
    models: list[str]  # Patterns of genai-prices' entries, as provider/model.
    factor: float
    source: str
    checked: date

    def covers(self, entry: str) -> bool:
        return any(fnmatchcase(entry, pattern) for pattern in self.models)


class Surcharge(_Rule):
    """What a tier or a region multiplies the price of every token by."""

    tier: str | None = None
    region: str | None = None

    def added_to(self, schedule: Schedule) -> Schedule:
        reason = f"the tier {self.tier}" if self.tier else f"the region {self.region}"

        def at(point: Point) -> Quote | None:
            quote = schedule.at(point)
            return quote and quote.times(self.factor, reason)

        return schedule._replace(at=at)


class Peak(_Rule):
    """Hours at a higher price on working days. A rule of genai-prices cannot name the days."""

    hours: list[tuple[time, time]]
    since: date
    weekdays_only_since: date
    holidays: list[date]

    def added_to(self, schedule: Schedule) -> Schedule:
        """The schedule with these peak hours in place of its own."""
        hours = [[t.hour * 3600 + t.minute * 60 for t in span] for span in self.hours]
        since, weekdays_only = day_number(self.since), day_number(self.weekdays_only_since)
        holidays = set(map(day_number, self.holidays))

        def at(point: Point) -> Quote | None:
            quote = schedule.at(point._replace(second=0))
            is_peak = (
                point.day >= since
                and point.day not in holidays
                and (point.weekday < _SATURDAY or point.day < weekdays_only)
                and any(start <= point.second < end for start, end in hours)
            )
            return quote.times(self.factor, "peak hours") if quote and is_peak else quote

        days = {since, weekdays_only, *holidays, *(day + 1 for day in holidays)}
        seconds = {second for span in hours for second in span}
        return Schedule(at, days, {_SATURDAY}, seconds).cut_like(schedule)


class _OtherName(msgspec.Struct, forbid_unknown_fields=True):
    model: str
    listed_as: str
    source: str
    checked: date


class Supplement(msgspec.Struct, forbid_unknown_fields=True):
    prices: list[Row]
    other_names: list[_OtherName]
    surcharges: list[Surcharge]
    peaks: list[Peak]

    def schedule(self, name: str, entry: str | None) -> Schedule | None:
        """The model's prices, if they stand in place of this entry of genai-prices, or of none."""
        rows = [row for row in self.prices if row.model == name and entry in (None, row.replaces)]
        return schedule_of(sorted(rows, key=latest_last), _quote) if rows else None

    def listed_name(self, name: str) -> str:
        return next((other.listed_as for other in self.other_names if other.model == name), name)

    def surcharge(
        self, entry: str, *, tier: str | None = None, region: str | None = None
    ) -> Surcharge | None:
        wanted = (rule for rule in self.surcharges if (rule.tier, rule.region) == (tier, region))
        return next((rule for rule in wanted if rule.covers(entry)), None)

    def peak(self, entry: str) -> Peak | None:
        return next((rule for rule in self.peaks if rule.covers(entry)), None)


@cache
def supplement() -> Supplement:
    with open(os.path.join(TABLES, "corrections.toml"), "rb") as file:
        found = msgspec.convert(tomllib.load(file), Supplement)
    with open(os.path.join(TABLES, "additions.jsonl"), "rb") as file:
        found.prices += msgspec.json.Decoder(Row).decode_lines(file.read())
    return found


def _quote(row: Row) -> Quote:
    source = ", ".join(filter(None, (row.source, row.via, f"checked {row.checked}")))
    # No row has a price for audio, which costs many times what text does.
    return Quote(source, amounts_of(row) | {"input_audio": None, "output_audio": None})
