"""Any input yields observations or a diagnostic, and blocks nothing that comes after it."""

import copy
import io
import json
import random
import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from buddyledger.clients import CLIENTS
from buddyledger.model import wire
from buddyledger.model.errors import CLIENT_FAULT, InvalidRecord, UserError
from buddyledger.model.records import Batch
from buddyledger.pipeline.importing import Importer
from buddyledger.receiver.exports import Origin, read_export
from buddyledger.receiver.otlp_protobuf import signal_of
from buddyledger.store.tables import inbox
from support import clients, samples
from support import provider_mock as mock
from support.local import READERS, files_in, scanned
from support.log_exports import api_request, logs
from support.product import CANARY
from support.samples import START, export, json_lines, stream_span

ODD = [None, True, 0, -1, 0.5, 1e308, 2**63, 10**40, float("nan"), "", "x" * 300, "\0'", "\ud83d"]
ODD += ["7", "ide", "trace", "running", [], {}, [[]], [{}], [None], {"a": None}, "9999-12-31"]
FUZZING = settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [place for key in keys for place in [(value, key), *places(value[key])]]


@st.composite
def mutated(draw, *seeds):
    """A good record with some of its values replaced or removed."""
    record = copy.deepcopy(draw(st.sampled_from(seeds)))
    for holder, key in draw(st.lists(st.sampled_from(places(record)), min_size=1, max_size=3)):
        holder[key] = copy.deepcopy(draw(st.sampled_from(ODD)))
        if isinstance(holder, dict) and draw(st.integers(0, 5)) == 5:
            del holder[key]
    return json.dumps(record).encode()


def is_json(text):
    return b"NaN" not in text


@st.composite
def damaged(draw, seed):
    start = draw(st.integers(0, len(seed)))
    return seed[:start] + draw(st.binary(max_size=6)) + seed[start + draw(st.integers(0, 6)) :]


@pytest.fixture
def found(local):
    """Collects batches. At the end, all of them must pass through the store."""
    batch = Batch()
    yield batch
    inbox.put(local.ledger, 1, batch)
    local.pipeline.catch_up()
    local.pipeline.publish()
    assert local.counts()


def scanned_home(home):
    return scanned(files_in(home))


def survives(found, batch):
    assert 4242 in [o.counts.input_tokens for o in batch.observations]
    found.observations += batch.observations
    found.diagnostics += batch.diagnostics


DETAILED = {"prompt_cache_hit_tokens": 60, "prompt_cache_miss_tokens": 40, "credit": 1.5}
RESTATED = {
    "rawUsage": None,
    "usage": {"inputTokens": 9, "inputTokensDetails": [{"cached_tokens": 1}]},
}
LINES = samples.line("a", usage=DETAILED), samples.line("b", data=RESTATED, message={"usage": {}})


@FUZZING
@given(text=mutated(*LINES) | damaged(json_lines(LINES)))
def test_transcripts(local, found, text):
    path = samples.write_transcript(local.home, [])
    path.write_bytes(text + b"\n" + json_lines([samples.line("good", 4242)]))
    survives(found, scanned_home(local.home))


EVENTS = (
    {"type": "span_end", "span": samples.generation("g", parentId="a")},
    {"type": "span_start", "span": {"spanId": "a", "type": "agent", "agentName": "cli"}},
    {"type": "trace_end", "trace": {"sessionId": "s"}, "summary": {"category": "auxiliary"}},
)


@FUZZING
@given(
    text=mutated(*EVENTS) | damaged(json_lines(EVENTS)), old=mutated({"spans": [EVENTS[0]["span"]]})
)
def test_trace_files(local, found, text, old):
    path = samples.write_trace(local.home, [samples.generation("good", 4242)])
    path.write_bytes(text + b"\n" + path.read_bytes())
    path.with_suffix(".json").write_bytes(old)
    survives(found, scanned_home(local.home))


@FUZZING
@given(
    request=mutated(samples.ide_request("a")).filter(is_json),
    message=mutated({"extra": {"modelId": "m"}}),
)
def test_the_ide_store(local, found, request, message):
    data = local.home / ".config/CodeBuddyExtension/Data"
    path = samples.write_ide_index(data, ["ODD", samples.ide_request("good", 4242)])
    path.write_bytes(path.read_bytes().replace(b'"ODD"', request))
    (path.parent / "messages/m1.json").write_bytes(message)
    survives(found, scanned_home(local.home))


def received(body, encoding="json"):
    return read_export(body, encoding, Origin(), READERS).batch


GOOD = stream_span("good", 4242, 1)
USAGE = {"codebuddy.stage.modelRequestId": "r", "codebuddy.stage.inputTokens": 5}
EVENT = {"timeUnixNano": START * 10**6, "attributes": samples.attributes(USAGE)}
NAMES = ("first_token_received", "codebuddy_code.cli.model_request.usage")
(FORWARDED,) = received(json.dumps(export(stream_span("f", 9, 1))).encode()).observations
SPANS = (
    stream_span("a", 9, 1, events=[EVENT | {"name": name} for name in NAMES], status={"code": 2}),
    samples.span("codebuddy_code.model_request", 1, {"request.id": "r", "http.status_code": 500}),
    samples.span(
        "chat", 1, {"gen_ai.operation.name": "embeddings", "gen_ai.usage.input_tokens": 5}
    ),
    samples.span(wire.SPAN_NAME, 1, wire.to_attributes(FORWARDED)),
)


@settings(FUZZING, max_examples=800)
@given(span=mutated(*SPANS).filter(is_json))
def test_spans(found, span):
    survives(found, received(json.dumps(export("ODD", GOOD)).encode().replace(b'"ODD"', span)))


COUNTED = {"input_token_count": 9, "output_token_count": 1, "duration_ms": 5, "prompt_id": "a#b#1"}
COUNTED |= {"event.kind": "response.completed", "event.timestamp": "2026-09-29T08:00:00Z"}
LOG_RECORDS = [api_request("a", 9, 1)] + [
    {"attributes": samples.attributes(COUNTED | {"event.name": name})}
    for name in ("codex.sse_event", "gemini_cli.api_response", "qwen-code.api_response")
]


@FUZZING
@given(record=mutated(*LOG_RECORDS).filter(is_json))
def test_log_records(found, record):
    body = json.dumps(logs("ODD", api_request("good", 4242, 1))).encode().replace(b'"ODD"', record)
    survives(found, read_export(body, "json", Origin(), READERS, "logs").batch)


def encoded():
    data = TracesData()
    span = data.resource_spans.add().scope_spans.add().spans.add(name=GOOD["name"])
    span.trace_id, span.span_id = b"t" * 16, b"s" * 8
    span.start_time_unix_nano = span.end_time_unix_nano = START * 10**6
    span.attributes.add(key="request.id").value.string_value = "r"
    return data.SerializeToString()


@FUZZING
@given(body=damaged(encoded()) | mutated(export(GOOD, resource={"team": "a"})))
def test_whole_exports(found, body):
    for encoding in ("json", "protobuf"):
        with suppress(InvalidRecord):
            found.extend(received(body, encoding))
        with suppress(InvalidRecord):
            found.extend(read_export(body, encoding, Origin(), READERS, "logs").batch)
    with suppress(InvalidRecord):
        assert signal_of(body) in ("traces", "logs", "metrics")


PROVIDERS = (mock.chat, mock.responses, mock.anthropic, mock.gemini)
CHUNKS = [chunk for provider in PROVIDERS for chunk in (provider()[0], *provider()[1])]


@settings(FUZZING, max_examples=800)
@given(text=mutated(*CHUNKS) | damaged(mock.events(CHUNKS[:4])))
def test_saved_files(found, text):
    def imported(content):
        return Importer("file", START, None, READERS).batches(
            io.BufferedReader(io.BytesIO(content))
        )

    with suppress(UserError):
        list(imported(text))
    (batch,) = imported(b"\n\n\n\n\n" + text + b"\n" + json_lines([export(GOOD)]))
    survives(found, batch)


def _spoilt(text, chance):
    """A JSON text with a few odd values, or any other with a few bytes cut out."""
    with suppress(ValueError):
        if spots := places(record := json.loads(text)):
            for holder, key in chance.choices(spots, k=1 + len(spots) // 20):
                holder[key] = copy.deepcopy(chance.choice(ODD))
            return json.dumps(record).encode()
    cut = chance.randrange(len(text) + 1)
    return text[:cut] + text[cut + 3 :]


def _spoil_cells(path, chance):
    with closing(sqlite3.connect(path)) as db, db:
        tables = db.execute("SELECT name FROM pragma_table_list WHERE type = 'table' AND NOT wr")
        for (table,) in [row for row in tables.fetchall() if not row[0].startswith("sqlite")]:
            found = db.execute(f'SELECT rowid, * FROM "{table}"')
            names = [column[0] for column in found.description]
            for row in found.fetchall():
                index = chance.randrange(1, len(row))
                value = chance.choice([None, -1, 0.5, 2**62, "", "x" * 300, b"\xff"])
                if str(row[index]).startswith("{"):
                    value = _spoilt(row[index].encode(), chance).decode(errors="replace")
                with suppress(sqlite3.Error):  # A constraint of the client's.
                    change = f'UPDATE "{table}" SET "{names[index]}" = ? WHERE rowid = ?'
                    db.execute(change, (value, row[0]))


@pytest.mark.parametrize("name", [client.name for client in CLIENTS[1:-1]])
@pytest.mark.parametrize("seed", range(2))
def test_every_clients_recordings(local, found, agent_runs, name, seed):
    """Odd values make no reader fail, and lead no content into a record."""
    chance, runs = random.Random(seed), agent_runs[name]
    clients.write_files(clients.home_files(runs), local.home)
    for path in sorted(path for path in local.home.rglob("*") if path.is_file()):
        if path.suffix == ".db":
            _spoil_cells(path, chance)
        elif path.suffix == ".json":
            path.write_bytes(_spoilt(path.read_bytes(), chance))
        elif path.suffix == ".jsonl":
            rows = path.read_bytes().splitlines()
            path.write_bytes(b"".join(_spoilt(row, chance) + b"\n" for row in rows))
    batch = scanned_home(local.home)
    assert batch.observations
    for path in (path for run in runs for path in sorted(run.glob("otlp/*.json"))):
        signal = "logs" if ".logs." in path.name else "traces"
        with suppress(InvalidRecord):
            body = _spoilt(path.read_bytes(), chance)
            batch.extend(read_export(body, "json", Origin(), READERS, signal).batch)
    assert [d.message for d in batch.diagnostics if d.code == CLIENT_FAULT] == []
    assert CANARY not in repr(batch)
    found.observations += batch.observations
