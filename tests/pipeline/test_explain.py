"""The claims that a call's card lists."""

import json

import pytest

from buddyledger.model.policy import Policy
from buddyledger.pipeline.explain import Claim, claims_about
from buddyledger.reports.calls import list_calls
from buddyledger.reports.query.selection import Selection
from buddyledger.store.published.reader import open_published
from support import samples


@pytest.mark.slow
def test_claims_come_in_the_order_of_trust_and_without_revised_counts(product):
    lines = [samples.line("a", 400, 7), samples.line("a", 400, 40, at=1)]
    samples.write_transcript(product.home, lines)
    product.run("scan")
    export = json.dumps(samples.export(samples.stream_span("a", 400, 41))).encode()
    product.run("import", samples.write(product.root / "spans.json", export))
    claims = [Claim("transcript", 400, 40), Claim("span", 400, 41)]
    with open_published(product.data / "published") as db:
        (call,) = list_calls(db, Selection())
        assert claims_about(db, call, Policy()) == claims
        assert claims_about(db, call, Policy(("span", "transcript"))) == claims[::-1]
