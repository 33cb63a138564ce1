"""Each real client, set up by `setup`, against a live sidecar. `.ci/clients` runs these."""

import pytest

from support.isolation import run_isolated

pytestmark = pytest.mark.real_clients
COUNTS = ("model", "input_tokens", "output_tokens", "cache_read_tokens")


@pytest.mark.parametrize("transport", ["http", "grpc"])
@pytest.mark.parametrize(
    ("name", "title", "only_exported"),
    [
        ("claude-code", "Claude Code", 2),
        ("codex", "Codex", 2),
        ("gemini-cli", "Gemini CLI", 1),
        ("qwen-code", "Qwen Code", 2),
    ],
)
def test_the_ledger_has_what_was_billed(product, name, title, only_exported, transport):
    result = run_isolated("support.agents.driver", product.root, name, transport)

    calls = product.sql("FROM calls ORDER BY input_tokens")
    billed = sorted(result["billed"], key=lambda call: call["input_tokens"])
    assert [[call[n] for n in COUNTS] for call in calls] == [
        [call[n] for n in COUNTS] for call in billed
    ]
    assert {call["product"] for call in calls} == {name}
    assert sorted(call["sources"] for call in calls) == (
        ["log"] * only_exported + ["log+transcript"] * (len(billed) - only_exported)
    )
    assert not product.sql("FROM diagnostics")
    assert not product.leaks()
    assert any(
        f["message"].startswith(f"{title}: its telemetry arrives") for f in result["findings"]
    )
