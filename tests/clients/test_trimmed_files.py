"""A file that loses its first lines after it was read, as when a user trims it, adds no call."""

from collections import Counter

import pytest

from support import clients
from support.local import files_in, reconcile, scanned


def totals(observations):
    return Counter(call.counts.totals for call in reconcile(observations) if call.counted)


@pytest.mark.parametrize(
    "product", ["codebuddy", "claude-code", "codex", "gemini-cli", "qwen-code", "copilot"]
)
def test_no_cut_adds_a_call(tmp_path, recordings, agent_runs, product):
    changed = {}
    for number, run in enumerate(agent_runs.get(product, recordings)):
        home = tmp_path / str(number)
        clients.write_files(clients.home_files([run]), home)
        first = scanned(files_in(home))
        cursors, expected = {c.path: c for c in first.cursors}, totals(first.observations)
        for path in home.rglob("*.jsonl"):
            lines = path.read_bytes().splitlines(keepends=True)
            for cut in range(1, len(lines), len(lines) // 12 + 1):
                path.write_bytes(b"".join(lines[cut:]))
                again = scanned([f for f in files_in(home) if f.path == str(path)], cursors)
                if (found := totals(first.observations + again.observations)) != expected:
                    changed[*run.parts[-2:], path.name[:8], cut] = (
                        found - expected,
                        expected - found,
                    )
    assert not changed, "\n".join(map(str, changed.items()))
