"""Threads, and how the spending is shared out among its causes."""

import json
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import duckdb
import pytest

from buddyledger.model.counts import Counts
from buddyledger.reports.context import session_context
from buddyledger.reports.query.matching import match_filters
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.query.units import UNITS
from buddyledger.reports.sql import with_thread_views
from buddyledger.reports.usage import usage
from buddyledger.reports.why.findings import find
from buddyledger.reports.why.rounding import round_to_total
from buddyledger.reports.why.spending import spending, usual_unit
from buddyledger.store.published.reader import open_published
from support.calls import published
from support.local import LocalLedger
from support.samples import START

MINUTE = 60_000
EURO = Preferences("UTC", currency="EUR", currency_rate=0.9173)


def call(minute, input_tokens, cached, *tools, output=100, **fields):
    usual = {"session_id": "s", "turn_id": "t", "purpose": "main", "model": "kimi-k2.5"}
    own = {"at": int(minute * MINUTE), "counts": Counts(input_tokens, output, cached)}
    return usual | own | {"tools": json.dumps(tools) if tools else None} | fields


def moment(minute):
    return datetime.fromtimestamp(START / 1000, UTC) + timedelta(minutes=minute)


def amounts(rows, key):
    return {getattr(row, key): row.amount for row in rows}


SESSION = [
    call(0, 10_000, 0, "Read", output=200),
    call(1, 15_200, 10_000, "Bash", "Grep"),
    call(1.5, 50_000, 0, purpose="subagent", thread_id="helper", model="glm-5"),
    call(1.6, 300, 0, purpose="background"),
    call(2, 17_301, 15_200, "Edit", output=300),
    call(20, 17_700, 0, "Read", turn_id="u"),
    call(21, 18_800, 0, "Read", turn_id="u", model="glm-5"),
    call(22, 19_000, 18_000, purpose="compaction"),
    call(40, 19_500, 1000, turn_id="u"),
    call(41, 20_000, 9749, turn_id="u"),
    call(42, 20_000, 10_000, turn_id="u"),
    call(43, 21_000, None, turn_id="u"),
]


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    local = LocalLedger(tmp_path_factory.mktemp("session"))
    uncached = [call(10 * n, 9000, 0, session_id="never cached") for n in (10, 11)]
    yield with_thread_views(published(local, SESSION + uncached)), local
    local.close()


def in_order(db, view, columns):
    query = f"SELECT {columns} FROM {view} JOIN calls USING (call_id) ORDER BY started_at, 1"
    return db.execute(query).fetchall()


def test_a_tool_adds_what_the_next_call_of_its_turn_gained(session):
    assert in_order(session[0], "tool_uses", "tool, added_tokens") == [
        *[("Read", 5000), ("Bash", 1001), ("Grep", 1000)],
        *[("Edit", None), ("Read", 1000), ("Read", None)],
    ]


def test_a_break_has_the_first_cause_that_applies_also_in_the_published_views(session):
    breaks = [("idle", 17_301), ("model", 17_700), ("compaction", 17_800), ("other", 9751)]
    with duckdb.connect() as db:
        db.execute((session[1].settings.published / "views.sql").read_text(encoding="utf-8"))
        assert in_order(db, "cache_breaks", "cause, resent_tokens") == breaks


def test_a_sessions_context_marks_its_breaks_and_compactions(session):
    rows = session_context(session[0], EURO, "s")
    assert [row.input_tokens for row in rows] == [c["counts"].input_tokens for c in SESSION]
    assert [n for n, row in enumerate(rows) if row.cause] == [5, 6, 8, 9]
    assert [row.purpose for row in rows if not row.in_thread] == ["background", "compaction"]
    assert (rows[1].tools, rows[1].local_time) == (["Bash", "Grep"], "2026-09-29 08:01:00")


def test_a_result_is_paid_by_every_later_call_until_a_compaction(session):
    found = spending(session[0], Selection(filters={"session": ["s"]}), "tokens")
    tools = {"Read": 4 * 5000 + 1000, "Bash": 3002, "Grep": 3001, "Edit": 0}
    assert amounts(found.tools, "tool") == pytest.approx(tools, abs=1)
    parts = amounts(found.parts, "part")
    assert parts["tool_results"] == 4 * 5000 + 3 * 2001 + 1000
    assert (parts["subagents"], parts["compactions"], parts["background"]) == (50_100, 19_100, 400)


def test_a_range_that_cuts_a_session_sees_what_came_before(session):
    found = spending(session[0], Selection(since=moment(10), until=moment(20.5)), "tokens")
    assert amounts(found.cache_breaks, "cause") == {"idle": 17_301}
    assert amounts(found.parts, "part") == {
        "context": 17_601 - 7001,
        "tool_results": 7001,
        "new_input": 99,
        "output": 100,
    }


def test_a_new_result_costs_the_uncached_price_and_a_carried_one_the_cached(local):
    sonnet = {"model": "claude-sonnet-4-5", "credits": 1}
    calls = [call(0, 900, 0, "Read"), call(1, 3000, 1000), call(2, 3100, 3100)]
    found = spending(published(local, [c | sonnet for c in calls]), Selection(), "points")
    assert amounts(found.tools, "tool") == {"Read": 2000 * 3 + 2000 * 0.3}


def random_call(chance, minute):
    size = chance.randint(1000, 40_000)
    cached = chance.choice([None, 0, size // 3, size - 500])
    output = chance.randint(10, 900)
    whole = Counts(size, output, cached, chance.choice([None, 300]), reasoning_tokens=output // 3)
    odd = [Counts(size, None, cached), Counts(None, output), Counts()]
    purpose = chance.choice(["main"] * 8 + ["subagent", "compaction", "background", None])
    return call(minute, 0, 0, *chance.sample(["Read", "Bash", "Grep"], chance.randint(0, 3))) | {
        "counts": chance.choice([whole] * 15 + odd),
        "session_id": chance.choice(["a", "b", "c", None]),
        "turn_id": f"turn {minute // 30}",
        "purpose": purpose,
        "thread_id": chance.choice([None, "x"]) if purpose == "subagent" else None,
        "model": chance.choice(["claude-sonnet-4-5", "kimi-k2.5", "unpriced"]),
        "credits": chance.choice([None, 0.0, round(chance.uniform(0, 9), 2), 1.333333]),
    }


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    local, chance = LocalLedger(tmp_path_factory.mktemp("mixed")), random.Random(5)
    calls = [random_call(chance, minute) for minute in range(300)]
    turn = {"source": "ide", "grain": "turn", "credits": 7.5, "session_id": "a"}
    turns = [call(40 * n, 900_000, 700_000, turn_id=f"ide {n}", **turn) for n in range(5)]
    yield published(local, calls + turns)
    local.close()


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    "selection",
    [
        Selection(EURO),
        Selection(EURO, moment(100), moment(170)),
        Selection(EURO, moment(50), filters={"model": ["kimi-k2.5"], "session": ["a", ""]}),
    ],
)
def test_the_parts_add_up_to_the_reports_total(mixed, selection, unit):
    def exactly(rows):
        return sum(Decimal(repr(row.amount or 0)) for row in rows)

    total = flatten(usage(mixed, selection).total)["cost" if unit == "money" else UNITS[unit]]
    found = spending(mixed, selection, unit)
    assert exactly(found.parts) == exactly([found]) == Decimal(repr(total)) > 0
    results = [row for row in found.parts if row.part == "tool_results"]
    assert exactly(found.tools) == exactly(results) > 0
    # Rounding hides nothing: each call's own shares add up, and none is negative.
    shares = "context, tool_results, new_input, output, reasoning"
    gap, smallest, tools_gap = mixed.execute(f"""
        SELECT max(abs(amount - list_sum([{shares}]))) FILTER (is_shared), min(least({shares})),
            abs(sum(tool_results) - sum(results_amount)) FROM spent
    """).fetchone()
    assert max(gap, -smallest, tools_gap) < 1e-6


def test_only_the_sessions_in_range_are_put_in_order(session):
    spending(session[0], Selection(since=moment(105)), "tokens")
    query = "SELECT session_id, count(*) FROM spent GROUP BY ALL"
    assert session[0].execute(query).fetchall() == [("never cached", 2)]


def test_unknown_credits_have_no_parts(session):
    found = spending(session[0], Selection(), "credits")
    assert (found.amount, found.parts, find(found)) == (None, [], [])
    assert usual_unit(session[0], Selection()) == "money"


def test_twelve_pauses_are_a_finding_and_steady_work_has_none(local):
    def work(name, minutes):
        cached = [0, 9000] + [0 if minutes > 5 else 9000] * 12
        times = [0, 1, *(1 + minutes * n for n in range(1, 13))]
        pairs = zip(times, cached, strict=True)
        return [call(at, 9000, read, session_id=name, credits=2) for at, read in pairs]

    db = published(local, work("paused", 6) + work("steady", 5))
    paused, steady = (
        spending(db, Selection(filters={"session": [name]}), "credits")
        for name in ("paused", "steady")
    )
    (finding,) = find(paused)
    assert (finding.kind, finding.breaks) == ("idle_breaks", 12)
    assert finding.resent_tokens == 12 * 9000
    assert 22 < finding.amount < 24
    assert find(steady) == []
    (model,) = steady.models
    assert (model.credits_per_call, round(model.credits_per_million_tokens)) == (2, 220)


def test_a_pause_is_blamed_only_if_it_outlasts_the_latest_cache_write(local):
    def work(name, minutes, one_hour):
        counts = [Counts(9000, 100, 0, 8000, tokens) for tokens in one_hour]
        return [call(minutes * n, 0, 0, session_id=name, counts=c) for n, c in enumerate(counts)]

    hour = [8000] * 6
    calls = work("short", 6, hour) + work("long", 61, hour) + work("mixed", 6, [8000, None, 0, 0])
    db = published(local, calls)

    def causes(name):
        return [step.cause for step in session_context(db, EURO, name)[1:]]

    assert (causes("short"), causes("long")) == (["other"] * 5, ["idle"] * 5)
    assert causes("mixed") == ["other", "other", "idle"]


def test_rounding_keeps_the_sum_and_gives_nothing_to_nothing():
    assert round_to_total([1 / 3, 0, 1 / 3, 1 / 3], 1, 2) == [0.34, 0, 0.33, 0.33]
    assert round_to_total([0.6, 0.6, 0.8, 0], 2, 0) == [0, 1, 1, 0]


@pytest.mark.parametrize("by", [["tool"], ["model", "tool"], ["turn"]])
def test_rows_by_tool_and_by_turn_add_up_to_the_total(mixed, by):
    selection = Selection(EURO, moment(50))
    found = usage(mixed, selection, by)
    assert found.total == usage(mixed, selection).total
    for name, total in flatten(found.total).items():
        if name.endswith(("_tokens", "_points")) or name == "credits":
            rows = sum(Decimal(repr(getattr(row, name) or 0)) for row in found.rows)
            assert rows == Decimal(repr(total)), name
    parts = ("uncached", "cache_read", "cache_write", "unsplit_input", "output")
    for row in found.rows:
        assert sum(getattr(row, f"{part}_tokens") or 0 for part in parts) == row.total_tokens


def test_parallel_tools_share_their_call_and_a_filter_takes_it_whole(session):
    selection = match_filters(session[0], Selection(filters={"tool": ["gr*"]})).selection
    found = usage(session[0], selection, ["tool"])
    rows = [(row.dimensions["tool"], row.calls, row.total_tokens) for row in found.rows]
    assert rows == [("Bash", 1, 7650), ("Grep", 1, 7650)]
    assert (found.total.calls, found.total.total_tokens) == (1, 15_300)


def test_a_kept_attribute_may_have_the_name_of_a_working_column(local):
    names = ("selected", "amount", "start", "thread")
    chosen = json.dumps(dict.fromkeys(names, "blue"))
    published(local, [call(0, 1000, 0), call(1, 2000, 0, attributes=chosen)]).close()
    with open_published(local.settings.published, names) as db:
        for name in names:
            selection = Selection(
                Preferences(attributes=names), moment(1), filters={name: ["blue"]}
            )
            assert sum(amounts(spending(db, selection, "tokens").parts, "part").values()) == 2100
