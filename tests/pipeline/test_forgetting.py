"""What is forgotten leaves the store, and stays away. All else counts as before."""

import time

import msgspec
import pytest

from buddyledger.app.writer import requests
from buddyledger.app.writer.handlers import carry_out
from buddyledger.model.counts import Counts
from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import turn_key
from buddyledger.model.records import Batch, Observation
from buddyledger.pipeline import forgetting, pipeline, preparing, rebuilding
from buddyledger.store.published import folder as published_folder
from buddyledger.store.published.reader import open_published
from support import recordings as recorded
from support.clients import feed
from support.forgetting import choose, forget, forgetting_steps
from support.local import LocalLedger
from support.observations import observed
from support.samples import START, generation, line, write_trace, write_transcript

pytestmark = pytest.mark.slow

DERIVED = ("observations", "calls", "sessions", "folders")


def take(local, *observations):
    return local.pipeline.take(Batch(list(observations)))


def settled(local):
    """The counts, once a rebuild has been seen to agree with them."""
    sessions = local.rows("FROM sessions ORDER BY ALL")
    changes = local.rebuild()
    assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)
    assert local.rows("FROM sessions ORDER BY ALL") == sessions
    return local.counts()


def published(local):
    with open_published(local.settings.published) as db:
        return db.execute("SELECT input_tokens FROM calls ORDER BY 1").fetchall()


def sent(observation, user):
    return msgspec.structs.replace(observation, sender=user, user_id=user)


def span(name, *counts, at=0, **fields):
    times = {"started_at": START + at, "ended_at": START + at + 1000, "status": "ok"}
    return observed(name, *counts, source="span", at=at, **times | fields)


def turn(name, *counts, **fields):
    own = {"client": "codebuddy", "product": "codebuddy", "format": "ide", "grain": "turn"}
    record = Observation(
        "ide", turn_key(name), START, Counts(*counts), turn_id=name, **own | fields
    )
    return record.seal()


def test_no_name_is_left_in_a_table_or_a_published_file(local, monkeypatch):
    named = {"cwd": "/home/SECRET/SECRET-app", "sessionId": "SECRET-1"}
    path = write_transcript(local.home, [line("a", **named), "a bad line"], "SECRET-1")
    write_transcript(local.home, [line("b", 200), "a bad line"])
    local.scan()
    take(
        local,
        span("a", session_id="SECRET-1", user_id="SECRET", turn_id="SECRET", machine="SECRET"),
        observed("c", 3, model="SECRET-tuned", project="SECRET-app"),
    )
    local.pipeline.publish()
    path.unlink()
    forget(local, "project = 'SECRET-app'")
    monkeypatch.setattr(published_folder, "GRACE_SECONDS", -1)
    local.pipeline.publish()
    tables = [name for (name,) in local.rows("SHOW TABLES")]
    for table in (*tables, *(f"'{p}'" for p in local.settings.published.glob("*.parquet"))):
        assert "SECRET" not in str(local.rows(f"FROM {table}")), table
    assert settled(local) == [(200, 10)]
    assert len(local.diagnostics()) == 1


def test_a_new_model_gets_its_rates_in_the_place_of_a_forgotten_one(local):
    take(local, observed("a", model="first"))
    local.pipeline.publish()
    steps = forgetting_steps(local, choose(local))
    next(steps)
    take(local, observed("b", 7, model="second"))
    list(steps)
    with open_published(local.settings.published) as db:
        assert db.execute("SELECT model FROM rates").fetchall() == [("second",)]


def test_a_moved_file_brings_nothing_back_and_its_next_line_counts(local):
    path = write_transcript(local.home, [line("a")])
    local.scan()
    forget(local)
    path.unlink()
    write_transcript(local.home, [line("a"), line("b", at=5000)], "moved")
    write_trace(local.home, [generation("a", at=-1100), generation("b", at=3900)])
    local.scan()
    assert settled(local) == [(100, 10)]
    assert local.rows("SELECT sources FROM calls") == [("trace+transcript",)]


RECORDS = {
    "line": lambda: observed("a", at=1020),
    "generation": lambda: observed("g", source="trace"),
    "span": lambda: span("a", None, None),
    "gateway": lambda: span("w", client=None, format="genai", id_kind=None, product=None),
}


@pytest.mark.parametrize("first", RECORDS)
@pytest.mark.parametrize("together", [False, True])
def test_late_partners_stay_away(local, first, together):
    take(local, RECORDS[first]())
    forget(local)
    late = [make() for make in RECORDS.values()]
    for batch in [late] if together else [[record] for record in late]:
        assert take(local, *batch) == 0
    assert [local.rows(f"FROM {table}") for table in DERIVED] == [[]] * len(DERIVED)


@pytest.mark.parametrize("first", ["transcript", "trace"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_later_call_with_equal_counts_counts(local, first, order):
    take(local, observed("old", source=first))
    forget(local)
    later = [observed("g", source="trace", at=3_600_000), observed("b", at=3_601_020)]
    for record in later[::order]:
        assert take(local, record) == 1
    assert settled(local) == [(100, 10)]


def test_a_tombstone_takes_one_partner_and_the_nearest(local):
    take(local, observed("a", at=1020), observed("b", at=2020))
    forget(local, f"epoch_ms(started_at) = {START + 1020}")
    assert take(local, observed("ga", source="trace")) == 0  # Although it could pair with b.
    assert take(local, observed("gb", source="trace", at=1000)) == 1
    assert take(local, observed("gc", source="trace", at=10)) == 1
    assert settled(local) == [(100, 10)] * 2


def test_a_partner_whose_source_was_off_does_not_return_with_it(local):
    take(local, RECORDS["line"](), RECORDS["generation"](), observed("other", 7, source="trace"))
    local.restart(disabled_sources=("trace",))
    forget(local)
    local.restart(disabled_sources=())
    local.pipeline.catch_up()
    assert settled(local) == [(7, 10)]


@pytest.mark.parametrize("turn_is_late", [False, True])
def test_a_forgotten_call_is_no_turns_remainder(local, turn_is_late):
    take(local, observed("a", turn_id="t"), observed("b", 200, 20, turn_id="t"))
    if not turn_is_late:
        take(local, turn("t", 1000, 100))
    forget(local, "input_tokens = 100")
    take(local, turn("t", 1000, 100))
    assert settled(local) == [(200, 20), (700, 70)]


def test_a_forgotten_turn_keeps_its_calls_and_copies_away(local):
    take(local, turn("t", 1000, 100), observed("b", 200, 20, turn_id="u"))
    forget(local)
    assert take(local, observed("a", turn_id="t"), turn("copy", 1000, 100), turn("u", 200, 20)) == 0
    assert settled(local) == []


def test_a_bulk_load_leaves_out_what_repeats_a_forgotten_call(local):
    family = turn_key("trace")
    take(local, observed("a", family=family))
    forget(local)
    others = [observed(f"other {n}", 500 + n) for n in range(preparing.FEWEST_RECORDS)]
    batch = Batch([observed("repeat", 7, family=family, doubt="repeat"), *others])
    part = preparing.prepare(local.settings.policy, batch)
    assert local.pipeline.take(batch, [part]) == len(others)


def test_other_users_copies_go_with_a_call_and_their_own_calls_stay(local):
    take(local, sent(observed("a"), "alice"))
    take(local, sent(observed("a"), "bob"), sent(observed("a", 7), "carol"))
    forget(local, "sender = 'alice'")
    assert take(local, sent(observed("a"), "dan"), sent(span("a", None, None), "erin")) == 0
    take(local, sent(observed("a", 8), "erin"), sent(observed("b", 9), "alice"))
    assert settled(local) == [(7, 10), (8, 10), (9, 10)]
    assert local.rows("FROM calls WHERE NOT counted") == []


def test_forgetting_a_copy_leaves_the_call(local):
    take(local, sent(observed("a"), "alice"))
    take(local, sent(observed("a"), "bob"))
    forget(local, "sender = 'bob'")
    assert take(local, sent(span("a"), "alice")) == 1
    assert settled(local) == [(100, 10)]


def test_a_call_that_learns_its_user_after_it_was_chosen_is_forgotten(local):
    take(local, observed("a"))
    chosen = choose(local)
    take(local, span("a", user_id="alice"))
    list(forgetting_steps(local, chosen))
    assert settled(local) == []


def test_another_products_call_under_the_same_key_stays(local):
    def both():
        return [
            observed("a", n, product=p, file_key=p) for n, p in ((1, "codebuddy"), (2, "workbuddy"))
        ]

    take(local, *both())
    forget(local, "product = 'codebuddy'")
    assert take(local, *both()) == 0
    assert settled(local) == [(2, 10)]


def test_the_recordings_lose_exactly_what_was_chosen(local, recordings, agent_runs, monkeypatch):
    monkeypatch.setattr(forgetting, "CALLS_A_STEP", 100)

    def read_all():
        local.ledger.db.execute("DELETE FROM cursors")
        local.restart()
        recorded.copy_files(recordings, local.home)
        feed(local, [run for runs in agent_runs.values() for run in runs], "files", "otlp")

    read_all()
    calls = "SELECT call_id, input_tokens, output_tokens FROM calls WHERE counted"
    kept = set(local.rows(f"{calls} AND lookup % 2 = 0"))
    forget(local, "lookup % 2 = 1")
    read_all()
    assert set(local.rows(calls)) == kept and len(settled(local)) > 100


@pytest.mark.parametrize("work", ["forget", "rebuild"])
def test_half_done_work_is_not_published_and_goes_on_after_a_restart(local, monkeypatch, work):
    monkeypatch.setattr(forgetting, "CALLS_A_STEP", 1)
    monkeypatch.setattr(pipeline, "BATCH_RECORDS", 1)
    take(local, *(observed(n, n) for n in range(1, 5)))
    local.pipeline.catch_up()
    local.pipeline.publish()
    if work == "forget":
        steps = forgetting_steps(local, choose(local, "input_tokens < 4"))
    else:
        rebuilding.begin(local.ledger, local.settings.policy)
        steps = local.pipeline.work()
    next(steps)
    steps.close()
    take(local, observed("meanwhile", 5), observed("its partner", 4, source="trace"))
    assert not local.pipeline.publish() and published(local) == [(1,), (2,), (3,), (4,)]
    local.restart()
    list(carry_out(local.pipeline, requests.Publish()))
    assert published(local) == [(n,) for n in range(4 if work == "forget" else 1, 6)]
    settled(local)


def test_retention_forgets_old_calls_and_the_records_of_a_source_that_is_off(tmp_path):
    def aged(name, days, **fields):
        return observed(name, days, at=int(time.time() * 1000) - START - days * DAY_MS, **fields)

    local = LocalLedger(tmp_path)
    take(local, aged("a", 29), aged("b", 31), aged("g", 40, source="trace"))
    local.restart(retention_days=30, disabled_sources=("trace",))
    list(carry_out(local.pipeline, requests.ConfirmRetention(30)))
    take(local, aged("late", 50))
    list(carry_out(local.pipeline, requests.Publish()))
    assert published(local) == local.rows("SELECT input_tokens FROM observations") == [(29,)]
    local.restart(retention_days=None)
    assert take(local, aged("b", 31)) == 0
    local.close()


def test_calls_that_are_spread_over_a_large_store_are_forgotten_in_the_least_memory(local):
    count = 1600
    take(local, *(observed(n, n) for n in range(1, count + 1)))
    chosen = choose(local)
    # Each gets a vector of DuckDB to itself, in a store of three million rows.
    for table in ("observations", "calls", "candidates"):
        local.restart(memory_mb=2048)
        local.ledger.db.execute(f"""
            CREATE OR REPLACE TABLE {table} AS SELECT own.* EXCLUDE (place)
            FROM range({count} * 2048) LEFT JOIN (SELECT *, rowid * 2048 AS place FROM {table}) own
            ON range = place ORDER BY range
        """)
    local.restart(memory_mb=64)
    *_, answer = forgetting_steps(local, chosen)
    assert answer.finished and local.rows("SELECT count(lookup) FROM calls") == [(0,)]
