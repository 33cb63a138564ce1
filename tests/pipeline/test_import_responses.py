"""Providers' responses, from a file to calls."""

import io

import pytest

from buddyledger.pipeline.importing import Importer
from buddyledger.usage import Counts
from support import provider_mock as mock
from support import provider_shapes as shapes
from support.local import READERS, reconcile
from support.provider_shapes import SHAPES, plain_usage
from support.samples import START, json_lines, long_id, write


def imported(content):
    importer = Importer("file", START, None, READERS)
    batches = importer.batches(io.BufferedReader(io.BytesIO(content)))
    calls = reconcile([o for batch in batches for o in batch.observations])
    assert importer.skipped.count == 0
    return calls


def events_ending_in_cr(records):
    return mock.events(records).replace(b"\n", b"\r")


@pytest.mark.parametrize("frame", [mock.events, events_ending_in_cr, json_lines])
@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_counts_once(name, frame):
    records, billed = SHAPES[name]
    calls = imported(frame(records))
    assert sum((call.counts for call in calls), Counts()) == billed
    assert [call.status for call in calls] == ["ok"] * (1 + name.endswith("advisor"))


@pytest.mark.parametrize(
    ("records", "key"),
    [
        (mock.chat(None)[1], "387f4da6471266200502691b"),
        (mock.anthropic("1")[1], "65a6e3af22546c01eb50bef4"),
        (mock.responses("1")[1], "3a86cdd78aa25bea4ee9113f"),
        (mock.gemini(None)[1], "69c6fe33e504569fb3abcb82"),
        (SHAPES["responses stream whose ids change"][0], "4dacd30e076705d8ce1b137e"),
        (SHAPES["assistants run"][0], "4dacd30e076705d8ce1b137e"),
    ],
)
def test_a_response_has_the_key_that_store_format_1_gave_it(records, key):
    assert [call.call_key for call in imported(json_lines(records))] == [key]


def test_what_an_import_says_and_stores(product):
    odd = shapes.completion(shapes.openai_usage(50, 5, credit=0.5), id=long_id(1), created=7)
    starts = [shapes.message_start(plain_usage(n, 1), id=long_id(n)) for n in (2, 3)]
    tangled = [
        *starts,
        shapes.message_delta(output_tokens=8),
        shapes.message_delta(output_tokens=9),
    ]
    local = SHAPES["ollama stream"][0]
    records = [odd, shapes.message(shapes.ADVISED), *SHAPES["bedrock converse"][0], *local]
    path = write(product.root / "replies.jsonl", json_lines(records))
    nova = "amazon.nova-lite-v1:0"
    mixed = write(product.root / "mixed.jsonl", json_lines(tangled))
    said = product.refusal("import", "--model", nova, path, mixed)
    assert "Counted 1 call without a detail, the first at line 1: its time" in said
    assert "2 responses, from line 1, were left out: the streams are interleaved" in said
    assert "Skipped" not in said
    query = "SELECT model, agent, total_tokens, credits, cost_usd > 0 FROM calls ORDER BY 1"
    assert product.rows(query) == [
        (nova, None, 1800, None, True),
        ("claude-opus-4-5", "advisor", 2400, None, True),
        ("claude-sonnet-4-6", None, 2200, None, True),
        ("deepseek-r1", None, 206, None, None),
        ("m", None, 55, 0.5, None),
    ]
    assert product.json()["skipped_records"] == 2
    assert not product.leaks()
