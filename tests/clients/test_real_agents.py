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
    sources = checked_sources(product, name, title, transport)
    assert sources == ["log"] * only_exported + ["log+transcript"] * (len(sources) - only_exported)


@pytest.mark.parametrize(
    ("name", "title", "expected"),
    [
        ("opencode", "OpenCode", ["span"] + ["span+transcript"] * 6),  # The first is a title's.
        ("copilot", "Copilot CLI", ["span+transcript"] * 6),
    ],
)
def test_so_it_has_for_the_clients_that_keep_a_database(product, name, title, expected):
    assert checked_sources(product, name, title, "http") == expected


def checked_sources(product, name, title, transport):
    """Each call's sources, once the calls have been compared with the bill."""
    result = run_isolated("support.agents.driver", product.root, name, transport)

    calls = product.sql("FROM calls ORDER BY input_tokens")
    billed = sorted(result["billed"], key=lambda call: call["input_tokens"])
    assert [[call[n] for n in COUNTS] for call in calls] == [
        [call[n] for n in COUNTS] for call in billed
    ]
    assert {call["product"] for call in calls} == {name}
    assert not product.sql("FROM diagnostics")
    assert not product.leaks()
    assert any(
        f["message"].startswith(f"{title}: its telemetry arrives") for f in result["findings"]
    )
    return sorted(call["sources"] for call in calls)


def test_gemini_cli_is_never_left_exporting_to_nothing(product):
    result = run_isolated("support.agents.driver", product.root, "gemini-cli", "life")

    # The third run, with the service stopped behind its back, shows what the others are spared.
    assert ["ECONNREFUSED" in errors for errors in result["errors"]] == [False, False, True, False]
    # Only the second run exported, and the token that was made before it did not shut it out.
    product.run("scan")
    sources = product.rows("SELECT sources FROM calls ORDER BY started_at")
    assert sources == [("transcript",), ("log+transcript",), ("transcript",), ("transcript",)]
    assert "telemetry" not in (product.home / ".gemini" / "settings.json").read_text()
