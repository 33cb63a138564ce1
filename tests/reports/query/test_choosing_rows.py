"""Sorting, typed filters, short ids and named ranges."""

from datetime import date

import pytest

from buddyledger.model.errors import UserError
from buddyledger.reports.query.ids import short_ids
from buddyledger.reports.query.matching import match_filters
from buddyledger.reports.query.paging import Page
from buddyledger.reports.query.periods import named_range
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.speed import speed
from buddyledger.reports.usage import usage
from buddyledger.store.published.reader import open_published
from support.local import LocalLedger
from support.samples import line, write_transcript

UTC = Preferences("UTC")
DAY = 86_400_000
A, B, C = "01a2ca8b-7ac3-772a", "01a2ca8b-7bd0-7000", "ffe01234-0000-7000"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    local = LocalLedger(tmp_path_factory.mktemp("rows"))
    calls = [
        (A, "hy3", 1, {"credit": 9, "prompt_cache_hit_tokens": 1}),
        (A, "HY3", 20, {"credit": 1, "prompt_cache_hit_tokens": 0}),
        (B, "hy*", 300, {}),
        (C, "Glm[5]", 4000, {"credit": 5, "prompt_cache_hit_tokens": 2000}),
    ]
    for day, (session, model, tokens, used) in enumerate(calls):
        one = line(day, tokens, 0, at=day * DAY, model=model, usage=used, sessionId=session)
        write_transcript(local.home, [one], f"{day}")
    local.scan()
    local.pipeline.publish()
    with open_published(local.settings.published) as connection:
        yield connection
    local.close()


@pytest.mark.parametrize(
    ("by", "page", "tokens"),
    [
        ("model", Page(sort="credits"), [1, 4000, 20, 300]),
        ("model", Page(sort="credits", reverse=True), [20, 4000, 1, 300]),
        ("model", Page(2, 1, sort="hit"), [4000, 20]),
        ("day", Page(2, sort="Input"), [4000, 300]),
        ("day", Page(2, sort="day"), [1, 20]),
        ("day", Page(2, sort="day", reverse=True), [4000, 300]),
        ("day", Page(2), [1, 20]),
        ("day", Page(2, notable=True), [300, 4000]),
        ("session,project", Page(2), [21, 300]),
        ("session,project", Page(2, notable=True), [4000, 300]),
    ],
)
def test_a_page_is_cut_after_sorting_and_the_total_stays_whole(db, by, page, tokens):
    found = usage(db, Selection(UTC), by.split(","), page)
    assert [row.total_tokens for row in found.rows] == tokens
    assert found.total.total_tokens == 4321


def test_every_measure_sorts(db):
    for view in (usage, speed):
        for name in flatten(view(db, Selection(UTC), []).total):
            values = [
                getattr(row, name)
                for row in view(db, Selection(UTC), ["day"], Page(sort=name)).rows
            ]
            known = [value for value in values if value is not None]
            assert values[: len(known)] == sorted(known, reverse=True)
    with pytest.raises(UserError, match=r"Sort by: .*credits"):
        usage(db, Selection(UTC), ["day"], Page(sort="1; DROP"))


@pytest.mark.parametrize(
    ("dimension", "typed", "tokens"),
    [
        ("model", "hy3", 1),
        ("model", "hy*", 300),
        ("model", "Hy3", 21),
        ("model", "H*", 321),
        ("model", "glm[5]", 4000),
        ("model", "hy?", None),
        ("project", "DEMO*", 4321),
        ("day", "2026-10-*", 4300),
        ("session", "01A2CA8B-7a", 21),
        ("session", "01a2ca8b*", 321),
        ("session", "ffe", None),
    ],
)
def test_a_name_that_exists_is_exact_and_any_other_is_a_pattern(db, dimension, typed, tokens):
    selection, misses = match_filters(db, Selection(UTC, filters={dimension: [typed]}))
    assert usage(db, selection).total.total_tokens == tokens
    assert bool(misses) == (tokens is None)


def test_a_selection_by_itself_stays_exact(db):
    for name in ("Hy3", "h*"):
        assert usage(db, Selection(UTC, filters={"model": [name]})).total.calls == 0


def test_a_miss_suggests_the_nearest_name(db):
    _, misses = match_filters(db, Selection(UTC, filters={"project": ["demo-ap", "dmeo-app"]}))
    assert [miss.nearest for miss in misses] == [["demo-app"]] * 2


def test_a_short_id_selects_its_session_and_a_shared_start_is_refused(db):
    assert short_ids(db, [A, None]) == {A: "01a2ca8b-7a"}
    for whole, short in short_ids(db, [A, B, C]).items():
        found = match_filters(db, Selection(UTC, filters={"session": [short]}))
        assert found.selection.filters == {"session": [whole]}
    with pytest.raises(UserError, match="2 sessions start with"):
        match_filters(db, Selection(UTC, filters={"session": ["01a2ca8b"]}))


@pytest.mark.parametrize(
    ("name", "first", "following"),
    [
        ("Yesterday", "2027-02-28", "2027-03-01"),
        ("week", "2027-03-01", "2027-03-08"),
        ("last week", "2027-02-22", "2027-03-01"),
        ("this-month", "2027-03-01", "2027-04-01"),
        ("last_month", "2027-02-01", "2027-03-01"),
        ("cycle", "2027-02-28", "2027-03-31"),
        ("last-cycle", "2027-01-31", "2027-02-28"),
    ],
)
def test_named_ranges(name, first, following):
    assert list(map(str, named_range(name, date(2027, 3, 1), 31))) == [first, following]
