"""The real client's recordings, against what the model server billed."""

from collections import Counter

import pytest

from support import recordings as recorded

DETAILS = ("cache_read_tokens", "cache_write_tokens", "reasoning_tokens", "credits")
PURPOSES = {"conversation": "main", "conversation_topic": "background"}
PURPOSES |= {"context_compact": "compaction", "context_summary_max_token": "compaction"}
COMPARED = "SELECT * EXCLUDE (machine) FROM calls ORDER BY call_id"


def test_every_call_the_client_reported_counts_once(filled, recordings):
    rows = filled.sql("FROM calls")
    assert recorded.counts(rows) == recorded.knowable(recordings)
    # 134 streams that the server began, and one request that a span shows refused.
    assert len(rows) == 135
    assert Counter(row["status"] for row in rows) == {"ok": 132, "error": 3}
    assert not any(row["conflict"] for row in rows)


def test_details_are_exact_where_a_transcript_has_them_and_never_wrong(filled, recordings):
    rows = {row["request_id"]: row for row in filled.sql("FROM calls WHERE total_tokens > 0")}
    served = [call for call in recorded.billed(recordings) if call["request_id"] in rows]
    assert len(served) == 130
    for call in served:
        row = rows[call["request_id"]]
        for name in DETAILS:
            due = "transcript" in row["sources"] and call[name]
            assert row[name] in ([call[name]] if due else [call[name], None])
        assert row["model"] == call["model"]
        assert row["purpose"] == PURPOSES.get(call["purpose"], "subagent") or not call["purpose"]
        if row["purpose"] == "main":
            assert row["session_id"] == call["session_id"]


def test_2_191_1_gives_the_bill_from_its_files_alone(local, tmp_path):
    recordings = recorded.unpack(tmp_path, "recordings-2.191.1")
    recorded.copy_files(recordings, local.home)
    local.scan()
    billed = [
        (call["input_tokens"], call["output_tokens"], PURPOSES.get(call["purpose"], "subagent"))
        for call in recorded.billed(recordings)
    ]
    assert local.rows(
        "SELECT input_tokens, output_tokens, purpose FROM calls ORDER BY ALL"
    ) == sorted(billed)
    assert local.rows("SELECT count(*) FROM calls WHERE session_id IS NULL") == [(0,)]
    assert local.diagnostics() == []


def test_an_automatic_compaction_is_in_its_session_and_project_without_telemetry(local, recordings):
    chosen = [r for r in recordings if r.parts[-2:] == ("2.163.0-default", "autocompact")]
    recorded.copy_files(chosen, local.home)
    local.scan()
    (session,) = {call["session_id"] for call in recorded.billed(chosen)}
    query = "SELECT session_id, project FROM calls WHERE purpose = 'compaction'"
    assert local.rows(query) == [(session, "demo-app")]


def test_no_content_is_stored(filled):
    assert not filled.leaks()


@pytest.mark.parametrize(("folders", "calls"), [(["projects"], 121), (["projects", "traces"], 130)])
def test_files_alone_hold_most_calls(product, recordings, folders, calls):
    recorded.copy_files(recordings, product.home, folders)
    product.run("scan")
    found = recorded.counts(product.sql("FROM calls"))
    assert found.total() == calls
    assert not found - recorded.knowable(recordings)


def test_spans_first_and_everything_twice_gives_the_same_calls(product, filled, recordings):
    with product.serving() as sidecar:
        for folders in (["traces"], ["traces", "projects"]):
            for export in reversed(recorded.exports(recordings)):
                assert sidecar.post(export.read_bytes()).json() == {}
            recorded.copy_files(recordings, product.home, folders)
            product.run("scan")
    assert product.sql(COMPARED) == filled.sql(COMPARED)
    assert product.run("rebuild").startswith("Nothing changed: 135 calls")
