from importlib.util import find_spec
from pathlib import Path

import pytest

from support.isolation import installed, run_isolated
from support.restrictions import need


def from_pypi():
    need(find_spec("codebuddy_agent_sdk"), "codebuddy-agent-sdk is not installed")
    return [Path(find_spec("codebuddy_agent_sdk").origin).parent / "bin" / "codebuddy-headless"]


def through_collector():
    return ["--collector", *from_pypi()]


def from_npm():
    client = installed() / "node_modules/@tencent-ai/agent-sdk/cli/bin/codebuddy"
    return [client, installed() / "node" / "bin"]


@pytest.mark.parametrize(
    "client",
    [
        pytest.param(from_pypi, marks=pytest.mark.slow),
        pytest.param(through_collector, marks=pytest.mark.collector),
        pytest.param(from_npm, marks=pytest.mark.real_clients),
    ],
)
def test_the_real_client_against_a_live_sidecar_gives_what_was_billed(product, client):
    result = run_isolated("support.real_client", product.root, *client())

    billed, total = result["billed"], result["report"]["total"]
    assert total["calls"] == len(billed) == 7
    assert total["total_tokens"] == sum(
        input_tokens + output_tokens for _, input_tokens, output_tokens, *_ in billed
    )
    rows = product.rows("""
        SELECT request_id, input_tokens, output_tokens, cache_read_tokens, credits, sources
        FROM calls ORDER BY started_at
    """)
    # The last run kept no transcript, and only a transcript has credits.
    assert rows[:5] == [(*call, "span+trace+transcript") for call in billed[:5]]
    assert rows[5:] == [(*call[:4], None, "span+trace") for call in billed[5:]]
    assert not product.leaks()
