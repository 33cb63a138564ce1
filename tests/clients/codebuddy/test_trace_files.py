import json

from support.samples import generation, json_lines, line, write, write_trace, write_transcript


def test_a_generation_that_comes_first_leaves_no_second_row(local):
    write_trace(local.home, [generation("g")])
    local.scan()
    assert local.rows("SELECT sources, request_id FROM calls") == [("trace", None)]
    write_transcript(local.home, [line("a", at=1200)])
    local.scan()
    assert local.rows("SELECT sources, duration_ms FROM calls") == [("trace+transcript", 1000)]


def test_copies_roll_ups_and_generations_without_counts_add_nothing(local):
    spans = [generation("g"), generation("none", 0, 0), generation("c", toolOutput=None)]
    spans.append(generation("tool", 500, type="function"))
    write_trace(local.home, spans)
    document = {"trace": {"sessionId": "s1", "totalTokens": 9999}, "spans": spans}
    write(local.home / ".codebuddy/traces/2/trace_1.json", json.dumps(document, indent=2).encode())
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([(100, 10)], [])
    assert local.rows("SELECT session_id FROM calls") == [("s1",)]


def test_purpose_comes_from_the_agent_above_and_from_the_summary_across_scans(local):
    agent = {"spanId": "a", "type": "agent", "agentName": "someNewHelper"}
    events = [
        {"type": "span_start", "span": agent},
        {"type": "span_end", "span": generation("g", parentId="a")},
        {"type": "trace_end", "summary": {"category": "auxiliary"}},
    ]
    path, purposes = write_trace(local.home, []), []
    for event in events:
        with path.open("ab") as file:
            file.write(json_lines([event]))
        local.scan()
        purposes.append(local.rows("SELECT agent, purpose FROM calls"))
    assert purposes == [[], [("someNewHelper", "main")], [("someNewHelper", "background")]]


def test_bad_generations_are_skipped_alone(local):
    bad = [generation(1, toolOutput='[{"usage'), generation(2, -1), generation(3, endedAt="soon")]
    write_trace(local.home, [*bad, generation("good")])
    local.scan()
    assert local.counts() == [(100, 10)]
    assert local.diagnostics() == [(1, "cut_generation"), (2, "bad_number"), (3, "bad_time")]


def test_an_unpaired_workbuddy_generation_shows_only_in_coverage(product):
    write_transcript(product.home, [line("a", at=1100)], root=".workbuddy")
    write_trace(product.home, [generation(1), generation(2, 200, 2, at=9000)], root=".workbuddy")
    coverage = product.json("coverage")
    assert coverage["total"]["total_tokens"] == 110
    assert [row["total_tokens"] for row in coverage["uncounted"]] == [202]
    assert "Outside the totals: 1 record" in product.run("coverage")


def test_a_long_reply_is_read_from_its_payload_or_else_from_the_span(local):
    usage = {"prompt_tokens": 900, "completion_tokens": 9, "cached_tokens": 400}
    name, gone = "a" * 64, "b" * 64
    stated = {"inputTokens": 700, "outputTokens": 7}
    path = write_trace(
        local.home,
        [
            generation("g1", toolOutput=f"__WBTPREF1__:{name}:5000"),
            generation("g2", toolOutput=f"__WBTPREF1__:{gone}:5000", **stated),
            generation("g3", toolOutput="__WBTPREF1__:../../secret:5000"),
        ],
    )
    write(path.with_name("payloads") / name, json.dumps(json.dumps([{"usage": usage}])).encode())
    local.scan()
    query = "SELECT input_tokens, cache_read_tokens FROM calls ORDER BY 1"
    assert local.rows(query) == [(700, None), (900, 400)]
    assert local.diagnostics() == [(3, "cut_generation")]


def test_a_report_names_the_workbuddy_generations_that_it_leaves_out(product):
    write_trace(product.home, [generation("g", 1200, 34)], root=".workbuddy")
    write_transcript(product.home, [line("a")], root=".workbuddy")
    assert "1 WorkBuddy generation with 1,234 tokens" in " ".join(product.run().split())


def test_a_summary_inside_the_main_trace_is_no_subagent(local):
    main = {"spanId": "a", "type": "agent", "agentName": "cli"}
    summary = {"spanId": "b", "parentId": "a", "type": "agent", "agentName": "summaryGenerator"}
    events = [{"type": "span_start", "span": agent} for agent in (main, summary)]
    events.append({"type": "span_end", "span": generation("g", parentId="b")})
    write(write_trace(local.home, []), json_lines(events))
    local.scan()
    assert local.rows("SELECT purpose FROM calls") == [("background",)]
