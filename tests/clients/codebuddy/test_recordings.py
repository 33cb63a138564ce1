"""The real client's recordings, against what the model server billed."""

import shutil
from collections import Counter

import pytest

from buddyledger.receiver.exports import Origin, read_export
from support import recordings as recorded
from support.local import READERS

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


@pytest.fixture(scope="module")
def latest(tmp_path_factory):
    return recorded.unpack(tmp_path_factory.mktemp("2.192.0"), "recordings-2.192.0")


def feed(local, recordings, steps):
    for step in steps:
        if step == "files":
            recorded.copy_files(recordings, local.home)
            local.scan()
        else:
            first, *others = (
                read_export(path.read_bytes(), "json", Origin(), READERS).batch
                for path in recorded.exports(recordings)
            )
            for batch in others:
                first.extend(batch)
            local.pipeline.take(first)


@pytest.mark.parametrize("steps", [["spans"], ["files", "spans"], ["spans", "files"]], ids=" ".join)
def test_2_192_0s_spans_give_every_calls_credits_and_cache(local, latest, steps):
    feed(local, latest, steps)
    names = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "credits")
    billed = sorted(tuple(call[name] for name in names) for call in recorded.billed(latest))
    assert local.rows(f"SELECT {', '.join(names)}::DOUBLE FROM calls ORDER BY ALL") == billed
    assert local.diagnostics() == []


@pytest.mark.parametrize("steps", [["files"], ["spans"], ["files", "spans"]], ids=" ".join)
def test_a_summary_is_a_background_call_and_no_session_of_its_own(local, latest, steps):
    chosen = [recording for recording in latest if recording.name == "summary"]
    feed(local, chosen, steps)
    session = recorded.billed(chosen)[0]["session_id"] if "spans" in steps else None
    query = "SELECT input_tokens, session_id FROM calls WHERE purpose = 'background' ORDER BY 1"
    assert local.rows(query) == [(31115, session), (35813, session)]


def test_a_compaction_on_the_responses_api_counts_from_its_trace_file(local, latest):
    shutil.copytree(latest[0].parents[2] / "responses-api", local.home)
    local.scan()
    assert local.rows("SELECT input_tokens, purpose, sources FROM calls ORDER BY started_at") == [
        (13497, "main", "trace+transcript"),
        (196000, "main", "trace+transcript"),
        (57673, "compaction", "trace"),
        (58902, "main", "transcript"),
    ]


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
