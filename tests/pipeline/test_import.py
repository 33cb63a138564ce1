import codecs
import gzip
import io
import json
import os

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from buddyledger.model.errors import UserError
from buddyledger.pipeline.importing import Importer
from support import provider_mock as mock
from support.local import READERS, reconcile
from support.samples import (
    START,
    export,
    json_lines,
    line,
    long_id,
    span,
    stream_span,
    write,
    write_transcript,
)

EXPORTS = [export(stream_span("a", 5, 1)), export(stream_span("b", 7, 2))]


def imported(content):
    importer = Importer("file", START, None, READERS)
    batches = list(importer.batches(io.BufferedReader(io.BytesIO(content))))
    calls = reconcile(o for batch in batches for o in batch.observations)
    problems = [(d.line, d.code) for batch in batches for d in batch.diagnostics]
    return sorted((c.counts.total_tokens for c in calls), key=lambda n: n or 0), problems


def framed(name, input_tokens, output_tokens):
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    one = spans.add(name="codebuddy_code.model_stream", trace_id=b"t" * 16, span_id=b"s" * 8)
    one.start_time_unix_nano = one.end_time_unix_nano = START * 10**6
    one.attributes.add(key="request.id").value.string_value = long_id(name)
    one.attributes.add(key="gen_ai.usage.input_tokens").value.int_value = input_tokens
    one.attributes.add(key="gen_ai.usage.output_tokens").value.int_value = output_tokens
    return request.ByteSize().to_bytes(4, "big") + request.SerializeToString()


def as_windows_saves(content):
    return codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n")


FORMS = {
    "lines": json_lines([{"resourceMetrics": []}, *EXPORTS]),
    "lines from Windows": as_windows_saves(json_lines(EXPORTS)),
    "array from Windows": as_windows_saves(json.dumps(EXPORTS, indent=2).encode()),
    "document": json.dumps(
        export(stream_span("a", 5, 1), stream_span("b", 7, 2)), indent=1
    ).encode(),
    "protobuf": framed("a", 5, 1) + framed("b", 7, 2),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", FORMS)
def test_every_framing_gives_the_same_calls(form, pack):
    assert imported(pack(FORMS[form])) == ([6, 9], [])


def test_what_comes_before_and_after_damage_still_counts():
    assert imported(b'{"resourceSp\n' + FORMS["lines"]) == ([6, 9], [(1, "bad_json")])
    assert imported(FORMS["protobuf"][:-3]) == ([6], [(2, "bad_file")])
    assert imported(gzip.compress(FORMS["lines"])[:-4]) == ([6, 9], [(None, "bad_file")])


@pytest.mark.parametrize("frame", [mock.events, json_lines, lambda c: json.dumps(c).encode()])
@pytest.mark.parametrize("name", [long_id, lambda n: "1", lambda n: None])
@pytest.mark.parametrize(
    ("provider", "total"),
    [(mock.chat, 1857), (mock.responses, 590), (mock.anthropic, 7110), (mock.gemini, 900)],
)
def test_responses_in_one_file_are_told_apart_with_any_kind_of_id(provider, total, name, frame):
    chunks = [*provider(name(1))[1], provider(name(2))[0], *provider(name(3))[1]]
    assert imported(frame([*chunks, *provider(name(4))[1][:1]])) == ([None, *[total] * 3], [])


def test_interleaved_streams_are_kept_apart():
    pairs = zip(mock.chat(long_id(1))[1], mock.chat(long_id(2))[1], strict=True)
    assert imported(json_lines(chunk for pair in pairs for chunk in pair)) == ([1857, 1857], [])


@pytest.mark.parametrize(
    "content",
    [
        b"a,b\n1,2\n",
        b"\x89PNG\r\n\x1a\n",
        json_lines([line("a")]),
        json.dumps(EXPORTS).encode("utf-16"),
    ],
)
def test_a_file_of_no_known_kind_is_refused_with_the_kinds(content):
    with pytest.raises(UserError, match=r"no known kind.*OTLP.*UTF-8"):
        imported(content)


def test_a_refused_or_missing_file_does_not_stop_the_others(product):
    good = write(product.root / "导出 1.jsonl", FORMS["lines"])
    refusal = product.refusal("import", write(product.root / "notes.txt", b"hi"), "absent", good)
    assert "notes.txt" in refusal
    assert "absent" in refusal
    assert product.rows("SELECT sum(total_tokens) FROM calls") == [(15,)]


def test_importing_twice_changes_nothing_and_a_file_gives_its_time_once(product):
    content = mock.events(mock.anthropic()[1])
    path = write(product.root / "reply.sse", content)
    os.utime(path, (1_700_000_000, 1_700_000_000))
    product.run("import", path)
    before = product.sql("FROM calls"), product.sql("FROM observations")
    path.touch()
    assert product.run("import", path, "-", stdin=gzip.compress(content)).count(", 0 new") == 2
    assert (product.sql("FROM calls"), product.sql("FROM observations")) == before
    assert before[0][0]["started_at"] == "2023-11-14T22:13:20.000Z"
    assert not product.leaks()


def test_an_import_joins_stored_calls_however_far_apart_in_time(product):
    write_transcript(product.home, [line("a", 5, 1, at=-(10**11))])
    product.run("scan")
    values = {"gen_ai.operation.name": "chat", "gen_ai.response.id": mock.chat()[0]["id"]}
    spans = export(
        stream_span("a", 5, 1), span("chat", 1, values), resource={"service.name": "bot"}
    )
    product.run("import", stdin=json_lines([spans, mock.chat()[0]]))
    assert product.rows("SELECT product, sources, total_tokens FROM calls ORDER BY 1") == [
        ("bot", "response+span", 1857),
        ("codebuddy", "span+transcript", 6),
    ]
