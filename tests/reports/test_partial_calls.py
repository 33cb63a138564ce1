"""A call with only one side known counts that side everywhere, and is named."""

import pytest

from buddyledger.deploy.grafana.generator import columns
from buddyledger.receiver.exports import Origin, read_export
from buddyledger.reports.query.selection import Selection
from buddyledger.reports.usage import usage
from buddyledger.usage import Counts
from support import provider_mock as mock
from support.calls import published
from support.forwarding import hurried_store
from support.local import READERS, reconcile
from support.observations import observed
from support.otlp_backend import listening
from support.product import Product
from support.samples import json_lines, long_id

WHOLE, CUT = 7110, 7010
CUT_POINTS = 10 * 3 + 5000 * 0.3 + 1500 * 3.75 + 500 * 6
ALL = ("report", "--since", "2000-01-01")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("partial"))
    chunks = [*mock.anthropic(long_id(1))[1], mock.anthropic(long_id(2))[1][0]]
    product.run("import", stdin=json_lines([*chunks, mock.chat()[1][0]]))
    return product


def test_the_parts_of_a_report_add_up_to_its_total(store):
    total = store.json(*ALL)["total"]
    parts = ("uncached", "cache_read", "cache_write", "output")
    assert sum(total[f"{part}_tokens"] for part in parts) == total["total_tokens"] == WHOLE + CUT
    points = 2 * CUT_POINTS + 100 * 15
    assert sum(total[f"{part}_points"] for part in parts) == total["cost_points"] == points
    assert (total["partial_calls"], total["calls_without_counts"]) == (1, 1)
    assert "1 partial call," in " ".join(store.run(*ALL).split())
    covered = store.json("coverage", *ALL[1:])["total"]
    assert covered["claimed_tokens"] == covered["total_tokens"] == WHOLE + CUT


def test_the_call_itself_is_marked_and_explained(store):
    (call,) = [row for row in store.json(*ALL, "--calls")["rows"] if row["partial"]]
    assert (call["total_tokens"], call["output_tokens"]) == (CUT, None)
    assert call["cost_points"] == CUT_POINTS
    assert "It is a partial call" in store.run("explain", call["call_id"])


def test_grafanas_parts_stack_up_to_its_total(store):
    parts = " + ".join(f"coalesce({part.sql}, 0)" for part in columns.PARTS)
    query = f"SELECT {parts} AS a, {columns.TOKENS.sql} AS b, {columns.PARTIAL.sql} AS c FROM calls"
    assert store.rows(query) == [(WHOLE + CUT, WHOLE + CUT, 1)]


@pytest.mark.parametrize("mode", ["observations", "calls"])
def test_it_is_forwarded_as_it_is(mode, tmp_path, monkeypatch):
    counts = Counts(CUT, None, 5000, 2000)
    with hurried_store(tmp_path, monkeypatch) as sender, listening() as backend:
        sender.take(observed("cut", source="response", counts=counts, status="error"))
        sender.forward(backend, forward_mode=mode)
    export = read_export(backend.requests[0].body, "protobuf", Origin(), READERS)
    assert [call.counts for call in reconcile(export.batch.observations)] == [counts]


def test_a_cache_read_without_its_input_stays_out_of_the_sums(local):
    db = published(local, [{"counts": Counts(None, 10, 500)}, {"counts": Counts(100, 10, 60)}])
    total = usage(db, Selection()).total
    assert (total.cache_read_tokens, total.cache_hit_rate) == (60, 0.6)
