"""Reported and estimated credits stay apart, and both decide what is left."""

from datetime import UTC, datetime

import pytest

from buddyledger.app.cli import budget_notes
from buddyledger.app.config.settings import Settings
from buddyledger.model.counts import Counts
from buddyledger.reports.budgets.states import allowance_among, budget_states
from buddyledger.reports.credits import Credits
from buddyledger.reports.footnotes import footnotes
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.status import status
from buddyledger.reports.usage import usage
from buddyledger.store.published.reader import open_published
from support import recordings as recorded
from support.calls import published
from support.samples import START

NOW = datetime(2026, 9, 22, tzinfo=UTC)  # Nine days are left.
PLAN = Preferences("UTC", 1, 500, credit_products=("codebuddy",))


def call(day, credits, input_tokens=900, **fields):
    at = datetime.fromisoformat(f"2026-{day}T12:00Z").timestamp() * 1000 - START
    return {"at": int(at), "credits": credits, "counts": Counts(input_tokens, 100)} | fields


def allowance(db, plan, now):
    """Also prints it."""
    states = budget_states(db, Selection(plan), now)
    budget_notes.print_budgets(states, "USD")
    return allowance_among(states)


def said(capsys):
    return " ".join(capsys.readouterr().out.split())


def test_the_projection_follows_the_last_three_days(local):
    found = allowance(published(local, [call(f"09-{day}", 46) for day in (19, 20, 21)]), PLAN, NOW)
    assert (found.used, found.credits_per_day, found.projected) == (138, 46, 552)
    assert (found.left, found.runs_out_on) == (362, "2026-09-29")


def test_a_weekend_and_a_new_cycle_do_not_hide_the_pace(local):
    week = published(local, [call(f"09-{day}", 35) for day in (15, 16, 17, 18)])
    found = allowance(week, Preferences("UTC", 18, 500), NOW)
    assert (found.first_day, found.last_day) == ("2026-09-18", "2026-10-17")
    assert (found.used, found.credits_per_day, found.projected) == (35, 20, 555)


def test_the_rest_is_estimated_at_each_models_own_rate(local):
    db = published(
        local,
        [
            call("09-01", 2, model="cheap", requested_model="auto"),
            call("09-01", 80, model="dear"),
            call("09-20", None, 1900, model="cheap", requested_model="auto"),
            call("09-20", None, 400, model="dear"),
            call("09-20", None, model="auto"),
            call("09-20", None, model="own"),
            call("09-20", None, model="dear", product="claude-code"),
            call("09-20", None, counts=Counts(), status="error"),
        ],
    )
    assert footnotes(db, Selection.parse(PLAN, "2026-09-20", "2026-09-20")).credits == Credits(
        None, 4 + 40 + 2, unreported_calls=4, unestimated_calls=1
    )
    found = allowance(db, PLAN, NOW)
    assert (found.used, found.estimated, found.left) == (82, 46, 372)


def test_a_rate_comes_only_from_calls_that_asked_for_the_same_model(local):
    calls = [
        call("09-20", 2, model="cheap", requested_model="auto"),
        call("09-20", 80, model="dear", requested_model="auto"),
        call("09-20", None, model="dear", requested_model="auto"),
        call("09-20", None, requested_model="auto"),
        call("09-20", None, model="dear", requested_model="dear-preview"),
    ]
    found = footnotes(published(local, calls), Selection(PLAN)).credits
    assert found == Credits(82, 80 + 41, unreported_calls=3, unestimated_calls=1)


def test_calls_on_the_users_own_key_use_no_credits_and_lack_none(local):
    hosted = call("09-20", 5, model="glm-5", requested_model="glm-5")
    own = call("09-20", None, model="glm-5", requested_model="custom-local:glm-5")
    db = published(local, [hosted] * 10 + [own] * 400)
    plan = Settings(timezone="UTC", monthly_credits=2000).preferences()
    (state,) = budget_states(db, Selection(plan), NOW)
    assert (state.used, state.estimated, state.left, state.unreported_calls) == (50, None, 1950, 0)
    assert usage(db, Selection(plan)).total.calls_without_credits == 0
    assert footnotes(db, Selection(plan)).calls_not_billed_in_credits == 400
    assert status(db, plan, NOW)["products"][""]["limits"][0]["accuracy"] == "exact"


def test_credits_that_no_call_reported_are_unknown(local, capsys):
    found = allowance(published(local, [call("09-20", None)]), PLAN, NOW)
    assert (found.used, found.left, found.projected) == (None, None, None)
    assert "how many of 500.00 are used is unknown" in said(capsys)


def test_a_product_without_credits_leaves_the_whole_allowance(local):
    found = allowance(published(local, [call("09-20", None, product="codex")]), PLAN, NOW)
    assert (found.used, found.left, found.calls_without_credits) == (0, 500, 0)


def test_the_recordings_estimate_comes_close_to_their_bill(filled, recordings, capsys):
    billed = sum(request["credits"] or 0 for request in recorded.billed(recordings))
    (day,) = filled.rows("SELECT max(started_at)::DATE FROM calls")[0]
    plan = Preferences("UTC", 1, 560, credit_products=("codebuddy",))
    with open_published(filled.data / "published") as db:
        found = allowance(db, plan, datetime.fromisoformat(f"{day}T23:00Z"))
    assert (found.used, round(billed, 2)) == (540.17, 585.41)
    assert found.used + found.estimated == pytest.approx(billed, rel=0.02)
    assert "at least 540.17 of 560.00 used and an estimated 37.58 more, about 17.75 over" in said(
        capsys
    )


def test_a_request_that_failed_without_counts_is_no_call_without_credits(local):
    failed = call("09-20", None, counts=Counts(), status="error")
    db = published(local, [failed, call("09-20", None)])
    assert usage(db, Selection(PLAN)).total.calls_without_credits == 1
