"""Each way of paying apart, and what a cheaper model would have saved."""

import pytest
from msgspec.structs import replace

from buddyledger.app.cli.why_screens import print_screens
from buddyledger.model.counts import Counts
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.usage import usage
from buddyledger.reports.why.explanations import explain
from buddyledger.reports.why.ways_of_paying import ways_of_paying
from support.calls import published

OPUS, SONNET, HAIKU = "claude-opus-4-5", "claude-sonnet-4-5", "claude-haiku-4-5"
WARM = Counts(20_000, 500, cache_read_tokens=15_000, cache_write_tokens=4000)


def session(name, number, model, *, pause=1, counts=WARM, **fields):
    own = {"product": "claude-code", "session_id": name, "purpose": "main", "model": model}
    return [own | {"at": n * pause * 60_000, "counts": counts} | fields for n in range(number)]


def credited(name, number, model, credits, **fields):
    return session(name, number, model, product="codebuddy", credits=credits, **fields)


def test_each_way_of_paying_is_explained_with_only_its_own_calls(local, capsys):
    cold = Counts(20_000, 500, cache_read_tokens=1000)
    calls = [
        *credited("paid", 12, "hy3", 2.0),
        *credited("own key", 2, "kimi-k2.5", None, requested_model="custom-local:kimi"),
        *session("paused", 6, SONNET, pause=10, counts=cold),
    ]
    preferences = replace(local.settings, credit_price=0.05).preferences()
    selection = Selection(preferences)
    with published(local, calls) as db:
        ways = ways_of_paying(db, selection)
        credits, money = apart = [explain(db, selection, way=way) for way in ways]
        in_credits = explain(db, selection, "credits").spending
        rows = usage(db, selection, ["model"]).rows
    others = sum(row.cost for row in rows if row.dimensions["model"] != "hy3")
    assert (credits.spending.unit, credits.spending.amount) == ("credits", 24)
    assert (money.spending.unit, money.spending.amount) == ("money", pytest.approx(others))
    assert (credits.spending.total.calls, money.spending.total.calls) == (12, 8)
    assert credits.spending.cache_breaks == in_credits.cache_breaks == []
    assert [(row.cause, row.breaks) for row in money.spending.cache_breaks] == [("idle", 5)]

    short = {name: name for name in ("paid", "own key", "paused")}
    print_screens(apart, selection, short, None, None, beside_credits=True)
    shown = " ".join(capsys.readouterr().out.split())
    whole = f"24.00 credits (a bill of $1.20), and apart from that ${others:.4f} at list prices."
    assert shown.startswith(f"In all: {whole} Paid in credits: CodeBuddy")
    assert "Where it went List price" in shown and "Cost Share" not in shown


def test_the_saving_is_the_same_calls_at_the_most_used_cheaper_models_prices(local):
    other_shape = Counts(9000, 2000, cache_read_tokens=1000, cache_write_tokens=500)
    calls = [
        *session("a", 20, OPUS),
        *session("b", 4, SONNET, counts=other_shape),
        *session("c", 3, HAIKU),
        # Neither is a choice for Claude Code's main agent.
        *session("d", 9, HAIKU, purpose="subagent"),
        *session("e", 9, "gpt-5-mini", product="codex"),
    ]
    everything = Selection(local.settings.preferences())
    with published(local, calls) as db:
        found = explain(db, replace(everything, filters={"session": ["a"]})).cheaper_model
        assert explain(db, replace(everything, filters={"session": ["c"]})).cheaper_model is None
        assert explain(db, everything, "tokens").cheaper_model is None
    # Sonnet 4.5's list: 3 USD a million for input, 0.30 to read, 3.75 to write and 15 for output.
    at_sonnet = 20 * (1000 * 3 + 15_000 * 0.3 + 4000 * 3.75 + 500 * 15) / 1e6
    assert (found.model, found.cheaper, found.calls) == (OPUS, SONNET, 20)
    assert (found.amount, found.share) == pytest.approx((at_sonnet * 2 / 3, 0.4))


@pytest.mark.parametrize(
    ("others", "credits", "saved"), [(3, 1.0, 30), (3, 0.0, 40), (3, 3.6, None), (2, 1.0, None)]
)
def test_credits_are_compared_by_what_each_model_billed(local, others, credits, saved):
    calls = [*credited("a", 10, "glm-5", 4.0), *credited("b", others, "hy3", credits)]
    with published(local, calls) as db:
        found = explain(db, Selection(local.settings.preferences())).cheaper_model
    assert (found and found.amount) == saved


def test_what_is_left_of_a_sessions_total_is_spent_but_is_no_call(local):
    total = {"at": 30 * 60_000, "grain": "session", "purpose": "background", "format": "total"}
    calls = [
        *session("a", 20, OPUS),
        *session("a", 1, OPUS, counts=Counts(500_000, 20_000), **total),
        *session("b", 3, HAIKU),
    ]
    selection = Selection(local.settings.preferences(), filters={"session": ["a"]})
    with published(local, calls) as db:
        found = explain(db, selection, "money")
    (model,), (costliest,) = found.spending.models, found.spending.sessions
    assert found.spending.total.total_tokens == model.total_tokens == 520_000
    assert found.spending.total.calls == 20
    assert (model.calls, costliest.calls, found.cheaper_model.calls) == (20, 20, 20)
