"""A record whose time is bad still pairs with its call, however far off the guess is."""

import os
import re

import pytest

from support import clients
from support.local import files_in, reconcile, scanned
from support.samples import START

RUNS = {
    "copilot": ("tools", ".copilot/**/*.jsonl"),
    "claude-code": ("2.1.150/tools", ".claude/projects/**/*.jsonl"),
    "codex": ("0.177.4/tools", ".codex/**/*.jsonl"),
    "gemini-cli": ("tools", ".gemini/**/*.jsonl"),
    "qwen-code": ("tools", ".qwen/usage/*.jsonl"),
}


@pytest.mark.parametrize("product", RUNS)
def test_files_without_any_good_time_count_each_call_once(tmp_path, agent_runs, product):
    def calls():
        found = scanned(files_in(tmp_path)).observations + clients.read_exports(runs).observations
        counted = (call for call in reconcile(found) if call.counted)
        return sorted((*c.counts.totals, c.started_at, c.time_guessed) for c in counted), found

    name, pattern = RUNS[product]
    runs = clients.named(agent_runs[product], name)
    clients.write_files(clients.home_files(runs), tmp_path)
    expected, _ = calls()
    for path in tmp_path.glob(pattern):
        path.write_bytes(re.sub(rb'"timestamp": ?"[^"]*"', b'"timestamp":"?"', path.read_bytes()))
        os.utime(path, (0, START / 1000 - 400 * 86_400))
    found, observations = calls()
    assert any(o.time_guessed for o in observations)
    assert [call[:2] for call in found] == [call[:2] for call in expected]
    assert all(abs(a[2] - b[2]) < 5000 and not a[3] for a, b in zip(found, expected, strict=True))
