"""A stored remainder is `dedupe`'s, however its records came, and no forgotten call is in it."""

import random

import pytest
from msgspec.structs import replace

from buddyledger.model.records import Batch
from buddyledger.pipeline import ingest, pipeline, preparing
from buddyledger.store.search.working_set import WorkingSet
from support.claude_lines import MODEL, logged, prompt, reply, total, write_session
from support.forgetting import forget
from support.local import files_in, reconcile, scanned

HAIKU = "claude-haiku-4-5"
FIRST = prompt(1), reply(2), reply(3, 200), total(1300)
SECOND = prompt(100), reply(101, 400), total(2200)
ROWS = "SELECT grain, input_tokens FROM calls WHERE counted ORDER BY started_at, grain, model"


def remainders(local):
    changes = local.rebuild()
    assert (changes.added, changes.removed, changes.revised) == (0, 0, 0)
    return [tokens for grain, tokens in local.rows(ROWS) if grain == "session"]


def made_up(home, chance):
    """The records of sessions that were resumed, in which some calls have a line or an event."""
    events = []
    for number in range(3):
        session, lines, so_far = f"s{number}", [], {MODEL: 0, HAIKU: 0}
        for second in range(number * 1000 + 2, number * 1000 + 40, 2):
            tokens, model = chance.randrange(2, 99) * 10, chance.choice([MODEL, MODEL, HAIKU])
            so_far[model] += tokens
            if chance.random() < 0.6:
                lines += prompt(second - 1, session), reply(second, tokens, session, model=model)
            if chance.random() < 0.3:
                named = session if chance.random() < 0.9 else None
                events += logged({second: tokens}, named).observations
            if chance.random() < 0.25:
                lines.append(total(dict(so_far), session, began=number * 1000))
        write_session(home, *lines, name=session)
    return scanned(files_in(home)).observations + events


@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_either_way_in_give_the_calls_of_dedupe(local, monkeypatch, seed):
    monkeypatch.setattr(preparing, "FEWEST_RECORDS", 1)
    chance = random.Random(seed)
    records = made_up(local.home, chance)
    due = reconcile(map(replace, records))
    assert any(call.grain == "session" and call.counted for call in due)
    if seed:
        chance.shuffle(records)
    for start in range(0, len(records), 16):
        batches = Batch(records[start : start + 10]), Batch(records[start + 10 : start + 16])
        parts = [
            preparing.prepare(local.settings.policy, b) for b in batches[: chance.randrange(3)]
        ]
        rest = Batch([o for batch in batches for o in batch.observations])
        local.pipeline.take(rest, list(filter(None, parts)))
    stored = local.rows("SELECT call_id, input_tokens, counted FROM calls ORDER BY 1")
    assert stored == sorted((c.call_id, c.counts.input_tokens, c.counted) for c in due)
    remainders(local)


def test_sessions_with_totals_take_the_bulk_load(local, monkeypatch):
    for number in range(60):
        at, session = number * 10, f"s{number}"
        lines = prompt(at, session), reply(at + 1, session=session), total(150, session, began=at)
        write_session(local.home, *lines, name=session)
    monkeypatch.delattr(pipeline, ingest.ingest.__name__)
    local.scan()
    assert remainders(local) == [50] * 60


def test_a_resumed_sessions_new_call_loads_none_of_its_past(local):
    write_session(local.home, *FIRST, prompt(100))
    local.scan()
    working = WorkingSet(local.ledger)
    working.load_linked_to(logged({101: 400}).observations)
    assert working.observations == []


@pytest.mark.parametrize(
    ("condition", "before", "after"),
    [
        ("input_tokens = 100", [1000], [1000, 500]),
        ("grain = 'session'", [], [500]),
        ("true", [], [500]),
    ],
)
def test_nothing_forgotten_is_in_this_total_or_the_next(local, condition, before, after):
    write_session(local.home, *FIRST)
    local.scan()
    forget(local, condition)
    assert remainders(local) == before
    write_session(local.home, *FIRST, *SECOND)
    local.scan()
    assert remainders(local) == after


def test_a_total_that_comes_after_its_calls_were_forgotten_is_forgotten_too(local):
    write_session(local.home, *FIRST[:-1])
    local.scan()
    forget(local)
    write_session(local.home, *FIRST)
    local.scan()
    assert local.rows("FROM observations") == []
    write_session(local.home, *FIRST, *SECOND)
    local.scan()
    assert remainders(local) == [500]


def test_forgetting_one_model_leaves_the_remainder_of_another(local):
    replies = reply(2), reply(3, 200, model=HAIKU)
    write_session(local.home, prompt(1), *replies, total({MODEL: 1100, HAIKU: 700}))
    local.scan()
    forget(local, f"model = '{HAIKU}'")
    assert remainders(local) == [1000]


@pytest.mark.parametrize("order", [1, -1])
def test_a_side_call_that_a_relay_brought_for_nobody_is_taken_from_its_owners_total(local, order):
    write_session(local.home, *FIRST)
    own = [replace(o, sender="ann") for o in scanned(files_in(local.home)).observations]
    relayed = [replace(o, unowned=True) for o in logged({4: 600}).observations]
    for records in [own, relayed][::order]:
        local.pipeline.take(Batch(records))
    assert remainders(local) == [400]
    assert local.rows("SELECT DISTINCT sender FROM calls") == [("ann",)]
