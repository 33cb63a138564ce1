"""`coverage`, `explain`, `doctor` and `rebuild`."""

import json

import pytest

from support.samples import (
    SESSION,
    export,
    generation,
    ide_request,
    json_lines,
    line,
    long_id,
    stream_span,
    write_ide_index,
    write_trace,
    write_transcript,
)


@pytest.fixture
def disputed(product):
    """One call that three sources saw, of which the span disagrees, and one seen by a span."""
    lines = [line("a", 100, 9), line("a", 100, 10, at=1100, model="kimi-k2.5")]
    write_transcript(product.home, lines)
    write_trace(product.home, [generation("g")])
    product.run("scan")
    spans = stream_span("a", 90, 10, at=50), stream_span("b", at=9000)
    product.run("import", stdin=json_lines([export(*spans)]))
    return product


def test_coverage_sets_the_plain_sum_beside_the_total(disputed):
    found = disputed.json("coverage", "--by", "session")
    assert {row["sources"] for row in found["rows"]} == {"span+trace+transcript", "span"}
    assert found["total"] == {
        "partial_calls": 0,
        "calls": 2,
        "conflicts": 1,
        "calls_without_counts": 1,
        "claimed_tokens": 320,
        "total_tokens": 110,
    }


def test_explain_names_places_rules_origins_and_the_rate(disputed):
    found = disputed.json("explain", long_id("a"))
    records = found["observations"]
    assert [(o["source"], o["line"], o["superseded"]) for o in records] == [
        ("transcript", 2, False),
        ("trace", 1, False),
        ("span", 1, False),
        ("transcript", 1, True),
    ]
    assert (found["origins"]["input_tokens"], found["origins"]["first_token_ms"]) == (1, 3)
    text = disputed.run("explain", found["call"]["call_id"][:8])
    for part in (f"{SESSION}.jsonl:2", "Rule 2", "Rule 5", "conflict", "moonshotai/kimi-k2.5"):
        assert part in text
    assert len(disputed.json("explain", SESSION)["calls"]) == 2
    assert "No call or session" in disputed.refusal("explain", "nothing")


def test_explain_lists_the_calls_that_a_turn_covers(product):
    def figures():
        found = product.json("explain", turn)
        covered = sorted(call["total_tokens"] for call in found["covered"])
        return found["call"]["total_tokens"], covered, found["forgotten_tokens"]

    # The second turn is a copy of the first, and each id has a call of its own.
    turns = [ide_request("t"), ide_request("u")]
    write_ide_index(product.home / ".config/CodeBuddyExtension/Data", turns)
    lines = [
        line("a", data={"conversationRequestId": long_id("t")}),
        line("b", 200, model="gone", data={"conversationRequestId": long_id("u")}),
    ]
    write_transcript(product.home, lines)
    product.run("scan")
    ((turn,),) = product.rows("SELECT call_id FROM calls WHERE grain = 'turn'")
    assert figures() == (780, [110, 210], 0)
    product.run("forget", "--model", "gone", "--yes")
    assert figures() == (780, [110], 210)
    text = product.run("explain", turn)
    assert "Rule 6" in text and "forgotten took 210 tokens" in text


def test_rebuild_prints_what_new_settings_change_and_they_can_be_undone(disputed):
    disputed.configure("trust = ['span']")
    assert "Tokens: 110 -> 100 (-10)" in disputed.run("rebuild")
    disputed.configure("disabled_sources = ['span']")
    assert "0 added, 1 removed, 1 revised" in disputed.run("rebuild")
    disputed.configure("")
    assert disputed.rows("SELECT count(*), sum(total_tokens) FROM calls") == [(2, 110)]


def test_a_source_that_is_switched_off_is_not_read(product):
    write_trace(product.home, [generation("g")])
    assert "Read 0 files" in product.run("scan", "--disabled-sources", "trace")
    assert "Read 1 file" in product.run("scan")


def test_doctor_is_content_with_a_working_set_up(product):
    write_transcript(product.home, [line("a", model="kimi-k2.5")])
    assert "codebuddy: 1 transcript" in product.run("doctor")


def test_doctor_gives_each_problem_a_remedy_and_fails(disputed):
    write_transcript(disputed.home, ["bad", "worse"], "other")
    disputed.configure("workbuddy_roots = ['absent']")
    disputed.env["CODEBUDDY_CODE_ENABLE_TELEMETRY"] = "1"
    done = disputed.attempt("doctor", "--format", "json")
    problems = [finding for finding in json.loads(done.stdout) if finding["level"] == "problem"]
    causes = ("does not exist", "not running", "without counts", "2 diagnostics")
    assert done.returncode == 1
    for problem, cause in zip(problems, causes, strict=True):
        assert cause in problem["message"]
        assert problem["remedy"]
