"""The rules of docs/reconciliation.md, one at a time."""

import itertools

import pytest

from buddyledger.model.fields import DAY_MS
from buddyledger.model.keys import key_of, request_key, turn_key
from buddyledger.model.records import Observation
from buddyledger.usage import Counts
from support.local import reconcile
from support.samples import START, long_id


def seen(source, name, input_tokens=None, output_tokens=None, *, at=0, read=None, **fields):
    own = {"client": "codebuddy", "format": source, "id_kind": "codebuddy"}
    fields = own | {"product": "codebuddy", "machine": "m", "request_id": name} | fields
    key = request_key(long_id(name), "")
    if source == "transcript":
        fields = {"file_key": "file", "line": 1} | fields
    elif source == "ide":
        key, fields = turn_key(name), fields | {"turn_id": name, "grain": "turn", "id_kind": None}
    else:
        fields = {"started_at": START + at, "ended_at": START + at + 1000, "status": "ok"} | fields
    if source == "trace":
        key, fields = key_of(name), fields | {"request_id": None, "id_kind": None}
        fields = {"file_key": "trace file", "span": name} | fields
    counts = Counts(input_tokens, output_tokens, read)
    return Observation(source, key, START + at, counts, **fields).seal()


def gateway(name, *counts, service="gateway", id_kind="response", **fields):
    own = {"client": None, "format": service, "id_kind": id_kind, "product": service}
    return seen("span", name, *counts, **own, **fields)


def calls(*observations, **options):
    """The counted calls, which every order of the observations must give alike."""
    results = [
        sorted(reconcile(order, **options), key=lambda c: (c.request_id or "~", c.call_id))
        for order in itertools.permutations(observations)
    ]
    assert all(result == results[0] for result in results)
    return [call for call in results[0] if call.counted]


def totals(*observations):
    return [(call.request_id, *call.counts.totals) for call in calls(*observations)]


def test_equal_counts_never_merge_two_ids():
    assert totals(seen("transcript", "a", 9, 1), seen("span", "b", 9, 1)) == [
        ("a", 9, 1),
        ("b", 9, 1),
    ]


def test_the_later_line_revises_and_a_copy_of_the_earlier_does_not_undo_it():
    lines = seen("transcript", "a", 500, 90), seen("transcript", "a", 500, 40, line=2)
    assert not calls(*lines)[0].conflict
    assert totals(*lines, seen("transcript", "a", 500, 90, file_key="f", copied_into="fork")) == [
        ("a", 500, 40)
    ]


def test_a_later_line_without_counts_takes_nothing_back():
    assert totals(seen("transcript", "a", 5, 1), seen("transcript", "a", line=2)) == [("a", 5, 1)]


def test_the_copy_in_the_session_that_a_span_names_owns_the_call():
    copies = [seen("transcript", "a", 5, 1, file_key=s, session_id=s) for s in ("s1", "s2")]
    assert calls(*copies)[0].session_id == "s1"
    assert calls(*copies, seen("span", "a", session_id="s2"))[0].session_id == "s2"


def test_products_stay_apart_and_a_span_joins_the_one_it_agrees_with():
    found = calls(
        seen("transcript", "a", 5, 1),
        seen("transcript", "a", 7, 2, product="workbuddy", file_key="other"),
        seen("span", "a", 7, 2),
    )
    assert {(c.product, c.sources) for c in found} == {
        ("codebuddy", "transcript"),
        ("workbuddy", "span+transcript"),
    }
    assert len({call.call_id for call in found}) == 2


def test_a_lesser_source_fills_gaps_only_when_it_agrees():
    line = seen("transcript", "a", 100, 10)
    (agreed,) = calls(line, seen("span", "a", 100, 10, read=60, user_id="dev-01"))
    assert (agreed.counts.cache_read_tokens, agreed.conflict) == (60, False)
    assert (agreed.user_id, agreed.duration_ms, agreed.claimed_tokens) == ("dev-01", 1000, 220)
    (disputed,) = calls(line, seen("span", "a", 90, 10, read=60))
    assert (disputed.counts, disputed.conflict) == (Counts(100, 10), True)


def test_trust_can_be_reordered_and_a_source_left_out():
    both = seen("transcript", "a", 100, 10), seen("span", "a", 90, 10)
    assert calls(*both, sources=("span", "transcript"))[0].counts.input_tokens == 90
    assert calls(*both, sources=("transcript",))[0].sources == "transcript"


def test_a_retry_has_the_outcome_of_its_last_attempt():
    (call,) = calls(seen("span", "a", status="error"), seen("span", "a", 5, 1, at=3000))
    assert (call.status, call.started_at, call.duration_ms) == ("ok", START, 4000)


def test_generations_pair_one_to_one_even_with_equal_counts():
    found = calls(
        *(seen("trace", f"g{n}", 9, 1, at=n * 5000) for n in range(3)),
        *(seen("transcript", f"c{n}", 9, 1, at=n * 5000 + 1100) for n in (0, 2)),
    )
    assert [(call.sources, call.started_at - START) for call in found] == [
        ("trace+transcript", 0),
        ("trace+transcript", 10_000),
        ("trace", 5000),
    ]


@pytest.mark.parametrize(
    ("after_the_end", "rows"),
    [(-3000, 1), (660_000, 1), (7 * DAY_MS, 1), (-7 * DAY_MS, 1), (7 * DAY_MS + 1, 2)],
)
def test_equal_counts_pair_up_to_a_week_apart_either_way(after_the_end, rows):
    line = seen("transcript", "a", 9, 5, at=1000 + after_the_end)
    assert len(calls(seen("trace", "g", 9, 5), line)) == rows


def test_nothing_pairs_across_two_known_sessions_but_a_copied_call_has_several():
    generation = seen("trace", "g", 9, 5, session_id="s1")
    line = seen("transcript", "a", 9, 5, session_id="s2")
    assert len(calls(generation, line)) == 2
    assert len(calls(generation, line, seen("transcript", "a", 9, 5, session_id="s1"))) == 1
    assert len(calls(generation, seen("span", "a", session_id="s2"))) == 2


def test_a_gateway_and_a_client_report_one_call_and_the_client_names_it():
    line, generation = seen("transcript", "a", 9, 5, at=1100), seen("trace", "g", 9, 5)
    (call,) = calls(line, generation, gateway("b", 9, 5, at=20, read=4))
    assert (call.call_id, call.product, call.request_id) == (line.call_key, "codebuddy", "a")
    assert (call.counts, call.started_at, call.claimed_tokens) == (Counts(9, 5, 4), START, 42)
    assert len(calls(line, gateway("b", 9, 5, at=60_000))) == 2


def test_three_programs_report_one_call_but_two_response_ids_are_two():
    own = gateway("c", 9, 5, service="app", id_kind=None)
    assert len(calls(seen("span", "a", 9, 5), gateway("b", 9, 5), own)) == 1
    assert len(calls(gateway("b", 9, 5), gateway("c", 9, 5, service="app"))) == 2
    assert len(calls(own, gateway("d", 9, 5, service="app", id_kind=None))) == 2


def test_two_coding_agents_never_make_the_same_call():
    other = seen("log", "b", 9, 5, client="other", id_kind=None)
    assert len(calls(seen("span", "a", 9, 5), other)) == 2


def test_a_record_without_counts_never_joins_two_calls():
    found = calls(seen("span", "a"), seen("trace", "g", 9, 5), gateway("b", 70, 8))
    assert sorted(call.counts.totals for call in found) == [(9, 5), (70, 8)]


def test_a_record_without_counts_pairs_only_if_nothing_stated_disagrees():
    generation = seen("trace", "g", 9, 5, requested_model="hy3")
    for model, rows in (("custom-local:hy3", 1), (None, 1), ("kimi", 2)):
        assert len(calls(generation, seen("span", "a", requested_model=model))) == rows


def test_a_first_chunks_output_is_a_placeholder():
    assert totals(seen("trace", "g", 9, 50), seen("span", "a", 9, 1)) == [("a", 9, 50)]
    assert len(calls(seen("trace", "g", 9, 50), seen("span", "a", 8, 1))) == 2


def test_an_unpaired_generation_takes_what_the_paired_ones_of_its_trace_agree_on():
    def paired(name, input_tokens, **labels):
        generation = seen("trace", f"g{name}", input_tokens, 5, family=key_of("trace"))
        return generation, seen("transcript", name, input_tokens, 5, **labels)

    alone = seen("trace", "alone", 7, 7, family=key_of("trace"))
    first = paired("a", 10, session_id="s", turn_id="t1", project="shop", folder="~/shop")
    *_, call = calls(alone, *first, *paired("b", 20, session_id="s", turn_id="t2"))
    assert (call.session_id, call.turn_id, call.folder) == ("s", None, "~/shop")


def test_a_repeat_counts_only_until_its_client_reports_that_session():
    def repeat(name, *counts):
        return gateway(name, *counts, family=key_of("s"), doubt="repeat")

    both = repeat("x", 9, 5), repeat("y", 70, 8)
    assert len(calls(*both)) == 2
    assert totals(*both, seen("transcript", "a", 9, 5)) == [("a", 9, 5)]


def test_a_repeat_that_adds_up_two_attempts_neither_counts_nor_lends_its_counts():
    span = seen("span", "x", 70, 8, id_kind=None, family=key_of("s"), doubt="repeat")
    assert totals(span, seen("transcript", "a", 9, 5, at=500)) == [("a", 9, 5)]
    assert totals(span, seen("transcript", "a", 70, None, at=500)) == [("a", 70, None)]


def test_a_provisional_count_stands_until_another_record_has_one():
    line = seen("transcript", "a", 9, 5, doubt="provisional")
    assert totals(line) == [("a", 9, 5)]
    assert totals(line, seen("log", "a", 9, 500)) == [("a", 9, 500)]


def test_a_stored_repeat_keeps_its_call_id_when_its_clients_record_arrives():
    repeat = seen("span", "x", 9, 5, id_kind="response", family=key_of("s"), doubt="repeat")
    (call,) = calls(repeat, seen("transcript", "a", 9, 5))
    assert (call.call_id, call.request_id) == (repeat.call_key, "a")


def test_a_turn_copied_under_a_new_id_is_the_same_turn():
    copies = [seen("ide", name, 1000, 100) for name in ("t1", "t2", "t3")]
    found = calls(*copies, seen("transcript", "a", 300, 30, turn_id="t2"))
    assert sorted(call.counts.totals for call in found) == [(300, 30), (700, 70)]
    assert len(calls(copies[0], seen("ide", "t2", 1000, 100, at=1))) == 2


def test_a_generation_gives_its_counts_to_a_span_that_lies_within_it():
    refused = seen("span", "b", at=10, status="error")
    assert totals(seen("trace", "g", 9, 1), seen("span", "a", at=50), refused) == [
        ("a", 9, 1),
        ("b", None, None),
    ]
    assert len(calls(seen("trace", "g", 9, 1), seen("span", "a", at=2001))) == 2


def test_a_span_times_a_call_whose_counts_came_in_an_event():
    event = seen("span", "a", 9, 1, at=-60_000, started_at=None, ended_at=None)
    assert totals(seen("trace", "g", 9, 1), seen("span", "a", at=50), event) == [("a", 9, 1)]


def test_one_equal_count_pairs_only_within_one_known_session_and_as_a_conflict():
    line = seen("transcript", "a", 9, 5, at=3000, session_id="s")
    (call,) = calls(seen("trace", "g", 9, 2, session_id="s"), line)
    assert (call.counts.totals, call.match, call.conflict) == ((9, 5), "one_count", True)
    assert len(calls(seen("trace", "g", 9, 2, session_id="s", at=-1), line)) == 2
    assert len(calls(seen("trace", "g", 800, 5), line)) == 2


def test_a_generation_pairs_only_on_its_own_or_an_unknown_machine():
    for machine, rows in (("m", 1), (None, 1), ("other", 2)):
        assert (
            len(
                calls(
                    seen("trace", "g", 9, 1),
                    seen("span", "a", 9, 1, machine=machine, forwarded=True),
                )
            )
            == rows
        )


def test_a_span_sent_straight_to_a_hub_pairs_with_a_sidecars_generation():
    assert len(calls(seen("trace", "g", 9, 1), seen("span", "a", 9, 1, machine="hub"))) == 1


def test_the_user_and_attributes_of_spans_come_first_and_others_fill_in():
    stamped = seen("transcript", "a", user_id="default", attributes='{"site":"sz","team":"all"}')
    (call,) = calls(stamped, seen("span", "a", user_id="dev-01", attributes='{"team":"pay"}'))
    assert (call.user_id, call.attributes) == ("dev-01", '{"site":"sz","team":"pay"}')


@pytest.mark.parametrize("whole_first", [False, True])
def test_a_turn_that_two_users_send_counts_once_whoever_knows_its_calls(whole_first):
    sent = [seen("ide", "t", 1000, 100), seen("transcript", "a", 600, 60, turn_id="t")]
    sent.append(seen("ide", "t", 1000, 100))
    for observation, sender in zip(sent, ("dev-01", "dev-01", "dev-02"), strict=True):
        observation.sender, observation.arrival = sender, (sender == "dev-01") == whole_first
    assert sum(call.counts.total_tokens for call in calls(*sent)) == 1100


def test_an_unpaired_workbuddy_generation_stays_out_of_the_totals():
    alone = seen("trace", "g", 9, 1, product="workbuddy", doubt="unpaired")
    assert [call.counted for call in reconcile([alone])] == [False]
    assert [call.product for call in calls(alone, seen("span", "a", 9, 1))] == ["workbuddy"]


def test_a_turn_keeps_only_what_its_calls_do_not_cover():
    turn = seen("ide", "AB-CD", 1000, 100, read=500, credits=5.0)
    call = seen("transcript", "a", 300, 30, read=200, turn_id="abcd", credits=1.5)
    rest, _ = calls(turn, call)
    assert (rest.counts, rest.credits, rest.conflict) == (Counts(700, 70, 300), 3.5, False)
    rest, _ = calls(turn, seen("span", "a", 300, 30, turn_id="abcd"))
    assert rest.counts == Counts(700, 70, 500)


def test_calls_beyond_their_turn_leave_nothing_and_a_conflict():
    rest, _ = calls(seen("ide", "T", 100, 10), seen("transcript", "a", 300, 5, turn_id="t"))
    assert (rest.counts.totals, rest.conflict) == ((0, 0), True)
