"""The series of /metrics, without a server."""

import pytest

from buddyledger.model.counts import Counts
from buddyledger.model.records import Batch
from buddyledger.reports import series as series_module
from buddyledger.reports.budgets.setting import Budget
from buddyledger.reports.query.rows import flatten
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.usage import usage
from buddyledger.store.published.reader import open_published
from buddyledger.web import exposition, metrics
from support.calls import published
from support.local import LocalLedger
from support.observations import observed
from support.prometheus import series, summed
from support.today import MINUTE_AGO, NOON_ZONE

PLAIN = Preferences(NOON_ZONE, attributes=("team",), credit_products=("codebuddy",))


def scrape(folder, preferences=PLAIN, scrapes=None, reader=None):
    with open_published(folder, preferences.attributes, reader) as db:
        return (scrapes or metrics.Scrapes(lambda: preferences, [])).series(db)


def test_the_sums_are_those_of_a_report(filled):
    yuan = Preferences(currency="CNY", currency_rate=7)  # Nor is `team` kept.
    text = scrape(filled.data / "published", yuan)
    with open_published(filled.data / "published") as db:
        rows = usage(db, Selection(yuan), ["model"]).rows
    measures = {"calls": "calls", "tokens": "total_tokens", "credits": "credits", "cost": "cost"}
    for name, measure in measures.items():
        known = {
            row["model"] or "": row[measure]
            for row in map(flatten, rows)
            if row[measure] is not None
        }
        assert summed(series(text, name), "model") == pytest.approx(known)
    assert summed(series(text, "cost"), "currency").keys() == {"CNY"}


def test_a_partial_call_counts_what_is_known_of_it(local):
    cached = Counts(100, None, cache_read_tokens=60, cache_write_tokens=30)
    published(local, [{"counts": cached}, {"counts": Counts(None, 7)}]).close()
    tokens = summed(series(scrape(local.settings.published), "tokens"), "type")
    assert tokens == {"input": 10, "cache_read": 60, "cache_write": 30, "output": 7}


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """User n has n + 1 calls, of as many models."""
    users = {f"u{n}": {"team": f"t{n % 2}"} for n in range(6)}
    local = LocalLedger(tmp_path_factory.mktemp("crowd"), users=users)
    models = ["(other)", 'q"\\模型', "c", "d", "e", "f"]
    calls = [
        {"user_id": f"u{n}", "model": model, "credits": 1, "at": MINUTE_AGO}
        for n in range(6)
        for model in models[: n + 1]
    ]
    published(local, calls).close()
    local.close()
    return local.settings.published


@pytest.mark.parametrize(("sizes", "right"), [((9, 6, 1), "user"), ((2, 1, 2), "team")])
def test_what_does_not_fit_is_added_up(crowd, monkeypatch, sizes, right):
    whole = series(scrape(crowd), "calls")
    assert len(whole) == 21 and 'q"\\模型' in summed(whole, "model")
    labels = [named for named, _ in series_module.TIERS]
    monkeypatch.setattr(series_module, "TIERS", list(zip(labels, (*sizes, 1), strict=True)))
    bounded = series(scrape(crowd), "calls")
    assert len({tuple(labels.values()) for labels, _ in bounded}) == len(bounded) <= sum(sizes)
    assert summed(bounded, right) == summed(whole, right)


def test_the_fullest_groups_of_a_budget_keep_their_series(crowd, monkeypatch):
    monkeypatch.setattr(exposition, "MOST_BUDGET_ROWS", 2)
    budget = Budget(credits=10, period="day", each="user")
    text = scrape(crowd, Preferences(NOON_ZONE, budgets=(budget,)))
    assert summed(series(text, "budget_used_ratio"), "group") == {"u5": 0.6, "u4": 0.5}
    assert summed(series(text, "budget_used"), "group") == {"u5": 6, "u4": 5, "(other)": 10}


def test_series_are_worked_out_once_for_a_snapshot_and_a_reader(local, monkeypatch):
    runs, of_ledger = [], exposition.of_ledger
    monkeypatch.setattr(exposition, "of_ledger", lambda *a: runs.append(1) or of_ledger(*a))
    monkeypatch.setattr(metrics, "SLOW_SECONDS", float("inf"))
    scrapes = metrics.Scrapes(lambda: PLAIN, [])

    def users(reader=None):
        text = scrape(local.settings.published, scrapes=scrapes, reader=reader)
        return sorted(summed(series(text, "calls"), "user")), len(runs)

    def add(user):
        local.pipeline.take(Batch([observed(user, user_id=user)]))
        local.pipeline.publish()

    add("ana")
    assert [users(), users(), users("bo"), users()] == [
        *[(["ana"], 1)] * 2,
        ([], 2),
        (["ana"], 2),
    ]
    # On a large store, a new snapshot has to wait its turn.
    monkeypatch.setattr(metrics, "SLOW_SECONDS", 0)
    monkeypatch.setattr(metrics, "KEPT_TIMES", 10**9)
    add("bo")
    assert users() == (["ana", "bo"], 3)
    add("cy")
    assert users() == (["ana", "bo"], 3)
