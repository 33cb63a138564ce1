"""A scan that is cut short, or that misses a file, leaves nothing unread for good."""

from itertools import count, islice

import pytest

from buddyledger.clients import CLIENTS
from buddyledger.localsources import database, jobs, scan, tail
from buddyledger.localsources.discovery import discover
from buddyledger.localsources.roots import find_roots
from buddyledger.pipeline import preparing, reconciling, scanning
from support import clients
from support.samples import line, write_transcript


@pytest.fixture
def roots(local):
    write_transcript(local.home, [line("a")])
    return find_roots(CLIENTS, {}, local.home)


def test_a_file_that_was_away_during_the_scan_is_still_to_be_read(local, roots):
    listing = discover(local.pipeline.config.places(roots))
    away = local.home.rename(local.home.with_name("away"))
    *_, progress = local.pipeline.scan(roots, listing)
    away.rename(local.home)
    assert discover(local.pipeline.config.places(roots)).key() == listing.key()
    assert (local.pipeline.scanner.listed, progress.diagnostics) == (None, 1)
    assert (local.scan().diagnostics, local.diagnostics()) == (0, [])
    assert (local.pipeline.scanner.listed, local.counts()) == (listing.key(), [(100, 10)])


def test_no_listing_is_named_while_a_scan_reads_files(local, roots):
    local.scan()
    write_transcript(local.home, [line("a"), line("b")])
    steps = local.pipeline.scan(roots)
    next(steps)
    steps.close()
    assert local.pipeline.scanner.listed is None


@pytest.fixture(params=["qwen-code", "copilot"])
def twice_recorded(request, local, agent_runs, monkeypatch):
    """Runs whose calls are in their sessions' files, and again in one file of all sessions."""
    runs = clients.named(agent_runs[request.param], "tools", "subagent")
    clients.write_files(clients.home_files(runs), local.home)
    monkeypatch.setattr(jobs, "JOB_BYTES", 1)
    monkeypatch.setattr(preparing, "FEWEST_RECORDS", 1)
    return runs


def test_a_file_of_all_sessions_pairs_without_the_store(local, twice_recorded, monkeypatch):
    monkeypatch.setattr(reconciling, "Joined", None)
    local.scan()
    clients.assert_counted_once(local, twice_recorded, ["files"])
    assert set(clients.columns(local, "match")) == {("counts",)}


@pytest.mark.parametrize("room", [1, 2**20])
def test_no_cursor_is_committed_before_its_records(local, twice_recorded, monkeypatch, room):
    monkeypatch.setattr(scanning, "COMMIT_SECONDS", -1)
    monkeypatch.setattr(scan, "MOST_HANDED_BYTES", room)
    monkeypatch.setattr(tail, "PASS_BYTES", 2000)
    monkeypatch.setattr(database, "PASS_ROWS", 4)
    roots = find_roots(CLIENTS, {}, local.home)
    for steps in count(1):
        list(islice(local.pipeline.scan(roots), steps))
        if local.pipeline.scanner.listed:
            break
    assert steps > 3
    clients.assert_counted_once(local, twice_recorded, ["files"])
    assert set(clients.columns(local, "match")) == {("counts",)}
