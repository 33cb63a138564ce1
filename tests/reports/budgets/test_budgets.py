"""Budgets in each unit and period, for whom they hold, and where they are shown."""

from datetime import UTC, datetime

import click
import msgspec
import pytest

from buddyledger.app.cli import budget_notes
from buddyledger.app.config import loading, settings
from buddyledger.app.doctor import checkup
from buddyledger.app.misses import describe_miss
from buddyledger.app.statusline.given import Given
from buddyledger.app.statusline.text import status_line
from buddyledger.model.counts import Counts
from buddyledger.model.errors import UserError
from buddyledger.reports.budgets.setting import Budget
from buddyledger.reports.budgets.states import (
    allowance_among,
    budget_states,
    most_pressing,
)
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.status import status
from buddyledger.reports.usage import usage
from buddyledger.store.published.reader import open_published
from buddyledger.web import exposition
from support.calls import published
from support.local import LocalLedger
from support.samples import START

NOW = datetime(2026, 9, 23, 18, tzinfo=UTC)  # A Wednesday, and already Thursday in Shanghai.
TEAMS = {"ana": {"team": "pay"}, "bo": {"team": "pay"}, "cy": {"team": "search"}}


def call(when, user, credits, tokens=1000, model="gpt-4o", **fields):
    at = datetime.fromisoformat(f"2026-{when}:00Z").timestamp() * 1000 - START
    own = {"at": int(at), "user_id": user, "credits": credits, "model": model}
    return own | {"counts": Counts(tokens - 100, 100)} | fields


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    local = LocalLedger(tmp_path_factory.mktemp("budgets"), users=TEAMS)
    calls = [
        call("08-31T12", "ana", 1),
        call("09-10T12", "ana", 2),
        call("09-16T12", "bo", 4),
        call("09-21T12", "ana", 8),
        call("09-23T12", "bo", 16, model="gpt-4o-mini"),
        call("09-23T17", "cy", 32),
        call("09-23T17", None, 64),
    ]
    published(local, calls).close()
    local.close()
    return local.settings.published


def preferences(*budgets, **more):
    typed = tuple(msgspec.convert({"period": "month"} | budget, Budget) for budget in budgets)
    fixed = {"timezone": "UTC", "attributes": ("team",), "credit_products": ("codebuddy",)}
    return Preferences(budgets=typed, **fixed | more)


def states(folder, *budgets, filters=None, reader=None, **more):
    with open_published(folder, ["team"], reader) as db:
        view = Selection(preferences(*budgets, **more), filters=filters or {})
        return budget_states(db, view, NOW)


def used(found):
    return [(state.group, state.used) for state in found]


@pytest.mark.parametrize(
    ("period", "zone", "days", "credits"),
    [
        ("day", "UTC", ("09-23", "09-23"), 112),
        ("day", "Asia/Shanghai", ("09-24", "09-24"), 96),
        ("week", "UTC", ("09-21", "09-27"), 120),
        ("month", "UTC", ("09-01", "09-30"), 126),
        ("cycle", "UTC", ("09-15", "10-14"), 124),
    ],
)
def test_a_period_follows_the_users_calendar(folder, period, zone, days, credits):
    (state,) = states(folder, {"credits": 500, "period": period}, timezone=zone, cycle_day=15)
    assert (state.first_day[5:], state.last_day[5:]) == days
    assert (state.used, state.left, state.share) == (credits, 500 - credits, credits / 500)


def test_money_and_tokens_are_those_of_a_report(folder):
    yuan = {"currency": "CNY", "currency_rate": 7}
    money, tokens = states(folder, {"money": 10}, {"tokens": 6000}, **yuan)
    with open_published(folder) as db:
        total = usage(db, Selection.parse(preferences(**yuan), "2026-09", "2026-09")).total
    assert money.used == total.cost > 0 and not money.spent
    assert (tokens.used, tokens.left, tokens.spent) == (total.total_tokens, 0, True)
    assert tokens.per_day == round(4000 / 3, 2)


def test_each_user_or_team_has_the_whole_limit_and_nobody_is_left_out(folder):
    users = states(folder, {"credits": 25, "each": "user"})
    assert used(users) == [("", 64), ("cy", 32), ("bo", 20), ("ana", 10)]
    assert [state.spent for state in users] == [True, True, False, False]
    teams = {"credits": 25, "each": "team", "where": {"team": "*"}}
    assert used(states(folder, teams)) == [("search", 32), ("pay", 30)]


def test_filters_match_as_a_reports_do(folder):
    budget = {"tokens": 1, "where": {"model": "GPT-4o*", "user": ["ana", "bo", "anna"]}}
    assert used(states(folder, budget)) == [(None, 4000)]
    (miss,) = states(folder, budget)[0].unmatched
    assert describe_miss(miss) == "No user matches 'anna'. Did you mean ana?"
    nobody = {"credits": 1, "each": "user", "where": {"model": "none"}}
    assert used(states(folder, nobody)) == [(None, 0)]


def test_a_product_counts_by_its_title_and_an_unused_one_is_no_mistake(folder):
    titles = {"codebuddy": "Code Buddy", "claude-code": "Claude Code"}
    budget = {"credits": 500, "where": {"product": ["code buddy", "Claude Code"]}}
    (state,) = states(folder, budget, product_titles=titles)
    assert (state.used, state.unmatched) == (126, [])


def test_every_place_that_shows_a_misspelt_budget_warns(folder, capsys):
    typo = {"name": "mini", "money": 5, "each": "user", "where": {"model": "gpt-4o-mni"}}
    sentence = "Budget 'mini': No model matches 'gpt-4o-mni'. Did you mean gpt-4o-mini"
    found = states(folder, typo)
    budget_notes.print_budgets(found, "USD")
    assert sentence in " ".join(capsys.readouterr().out.split())
    budget_notes.print_budget_table(found, "USD")
    assert capsys.readouterr().out.split()[-2:] == ["0%", "unmatched"]
    own = preferences(typo)
    with open_published(folder, ["team"]) as db:
        warning = click.style("mini $5.00 left (no match: gpt-4o-mni)", fg="yellow")
        assert status_line(status(db, own, NOW), Given(), None).endswith(warning)
        assert b'unmatched_names{budget="mini"} 1.0' in exposition.of_ledger(db, own, NOW)
        (finding,) = checkup.examine_budgets(db, settings.Settings(budgets=own.budgets))
    assert finding.level == "note" and finding.message.startswith(sentence)


def test_a_limited_reader_is_not_warned_of_names_that_only_others_have(folder):
    def unmatched(*teams):
        budget = {"credits": 5, "each": "user", "where": {"team": teams}}
        return [miss.value for miss in states(folder, budget, reader="bo")[0].unmatched]

    assert (unmatched("pay", "search"), unmatched("pya")) == ([], ["pya"])


MIXED = (
    {"name": "each", "credits": 50, "each": "user"},
    {"name": "pay", "credits": 50, "where": {"team": "pay"}},
    {"name": "mini", "credits": 50, "where": {"model": "*mini"}},
    {"name": "bo", "credits": 50, "where": {"user": "bo"}},
)


@pytest.mark.parametrize(
    ("filters", "reader", "shown"),
    [
        ({"user": ["ana"]}, None, [("each", 10)]),
        ({"user": ["bo"]}, None, [("each", 20), ("bo", 20)]),
        ({"user": ["new"]}, None, [("each", 0)]),
        ({"team": ["pay"]}, None, [("pay", 30)]),
        ({"team": ["search"]}, None, []),
        ({"model": ["gpt-4o"], "user": ["bo"]}, None, [("each", 20), ("bo", 20)]),
        ({}, "bo", [("each", 20), ("bo", 20)]),
        ({"user": ["bo"]}, "ana", [("each", 10)]),
        ({}, "new", [("each", 0)]),
    ],
)
def test_a_view_of_some_people_shows_only_their_budgets(folder, filters, reader, shown):
    found = states(folder, *MIXED, filters=filters, reader=reader, monthly_credits=500)
    assert [(state.name, state.used) for state in found] == shown
    assert allowance_among(found) is None


def test_another_filter_changes_no_figure(folder):
    found = states(folder, *MIXED[1:3], filters={"model": ["gpt-4o"]}, monthly_credits=500)
    assert [(s.name, s.used) for s in found] == [("monthly_credits", 126), ("pay", 30)]


def test_a_report_names_every_budget_before_a_second_user(folder, capsys):
    found = states(folder, *MIXED, monthly_credits=500)
    assert [s.name for s in most_pressing(found, 3)] == ["monthly_credits", "each", "pay"]
    budget_notes.print_budgets(found, "USD")
    said = " ".join(capsys.readouterr().out.split())
    assert 'Budget "each" for no user, this month: 64.00 of 50.00 credits used, 14.00 over.' in said
    assert "And 3 more, 0 of them spent." in said


def test_the_status_line_leaves_out_other_users_budgets(folder):
    own = preferences(MIXED[0], MIXED[3], monthly_credits=500, user="cy")
    with open_published(folder, ["team"]) as db:
        line = click.unstyle(status_line(status(db, own, NOW), Given(), None))
    assert line.endswith("| 374.00 cr left | each 18.00 cr left")


def test_what_cannot_be_measured_is_not_taken_for_nothing(local, capsys):
    calls = [
        call("09-20T12", "ana", 10),
        call("09-20T13", "ana", None, 2000),
        call("09-20T14", "bo", None, model="unlisted"),
    ]
    published(local, calls).close()
    budgets = {"credits": 25, "each": "user"}, {"money": 1, "each": "user"}
    found = states(local.settings.published, *budgets)
    figures = [(s.used, s.estimated, s.share, s.spent) for s in found]
    assert figures[:2] == [(10, 20, 1.2, True), (None, None, None, False)]
    assert (figures[3], found[3].unreported_calls) == ((None, None, None, False), 1)
    budget_notes.print_budget_table(found, "USD")
    said = " ".join(capsys.readouterr().out.split())
    assert "~30.00 25.00 cr -5.00 120% spent" in said and "- $1.00 - - unknown" in said


@pytest.mark.parametrize(
    ("budgets", "message"),
    [
        ("{period = 'day'}", "number 1 needs one limit"),
        ("{credits = 1, money = 1, period = 'day', name = 'a'}", "'a' needs one limit"),
        ("{credits = 0, period = 'day'}", "> 0"),
        ("{credits = nan, period = 'day'}", "> 0"),
        ("{credits = 1}", "missing required field `period`"),
        ("{credits = 1, period = 'monthly'}", "day, week, month or cycle"),
        ("{credits = 1, period = 'day', each = 'squad'}", "cannot be for each 'squad'"),
        ("{credits = 1, period = 'day', each = 'tool'}", "cannot be for each 'tool'"),
        ("{credits = 1, period = 'day', where = {day = 'x'}}", "cannot filter on 'day'"),
        ("{credits = 1, period = 'day', where = {user = []}}", "lists no user"),
        ("{credits = 1, period = 'day'}, {credits = 2, period = 'day'}", "name of its own"),
    ],
)
def test_a_budget_that_makes_no_sense_is_refused(product, budgets, message):
    product.configure(f"budgets = [{budgets}]")
    with pytest.raises(UserError, match=message):
        loading.load({"config": str(product.config), "data_dir": str(product.data)})


def test_a_budget_in_yuan_is_never_measured_in_dollars(product):
    flags = {"config": str(product.config), "data_dir": str(product.data), "currency": "CNY"}
    product.configure("budgets = [{money = 500, period = 'month'}]")
    with pytest.raises(UserError, match="needs currency_rate: the number of CNY"):
        loading.load(flags)
    assert loading.load(flags | {"currency_rate": "7"}).preferences().currency == "CNY"


@pytest.mark.parametrize(
    ("model", "other", "shown"),
    [
        ("gpt-4o", {"counts": Counts(), "status": "error"}, "$3.25"),
        ("gpt-4o", {"counts": Counts()}, "≥$3.25"),
        ("unlisted", {"counts": Counts()}, "≥1.30M tokens"),
        ("unlisted", {"counts": Counts(100_000)}, "≥1.40M tokens"),
    ],
)
def test_the_status_line_says_at_least_only_where_usage_is_missing(local, model, other, shown):
    whole = call("09-23T12", None, None, 1_299_700, model)
    with published(local, [whole, call("09-23T13", None, None, model=model) | other]) as db:
        figures = status(db, preferences(), NOW)
    assert status_line(figures, Given(), None) == f"today {shown}"


def test_a_kept_attribute_may_be_called_number(local):
    published(local, [call("09-23T12", "ana", 1, attributes='{"number": "7"}')]).close()
    own = preferences({"tokens": 5000, "each": "number"}, attributes=("number",))
    with open_published(local.settings.published, own.attributes) as db:
        (state,) = budget_states(db, Selection(own), NOW)
    assert (state.group, state.used) == ("7", 1000)
