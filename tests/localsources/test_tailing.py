"""Cursors: growth, truncation, replacement and deletion, against a small model."""

import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from buddyledger.localsources import jobs, scan, tail
from buddyledger.localsources.files import FilePass
from support.local import files_in, scan_of, scanned
from support.samples import json_lines, line, write_transcript


class TailedFile(RuleBasedStateMachine):
    """Whatever happens to the file, a scan has read every whole line in it, and no other."""

    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp())
        self.path = write_transcript(self.home, [])
        self.content, self.unwritten = b"", b""
        self.lines, self.cursors, self.read, self.expected, self.clock = {}, {}, set(), set(), 0

    def teardown(self):
        shutil.rmtree(self.home)

    def _fresh(self, count):
        numbers = range(len(self.lines) + 1, len(self.lines) + 1 + count)
        self.lines |= {n: json_lines([line(n, n, arguments="x" * 3000)]) for n in numbers}
        return b"".join(self.lines[n] for n in numbers)

    def _save(self, content):
        self.content = content
        self.path.write_bytes(content)
        self.clock += 1  # Faster than the file system's clock ticks.
        os.utime(self.path, (self.clock, self.clock))

    @rule(count=st.integers(1, 3), held_back=st.sampled_from([0, 0, 1, 40]))
    def append(self, count, held_back):
        text = self.unwritten + self._fresh(count)
        self.unwritten = text[len(text) - held_back :]
        self._save(self.content + text[: len(text) - held_back])

    @rule(kept=st.integers(0, 4), count=st.integers(0, 5))
    def truncate_and_grow(self, kept, count):
        whole = [text for text in self.content.splitlines(True) if text.endswith(b"\n")]
        self.unwritten = b""
        self._save(b"".join(whole[:kept]) + self._fresh(count))

    @precondition(lambda self: self.path.exists())
    @rule()
    def delete(self):
        self.path.unlink()
        self.content = self.unwritten = b""

    @rule()
    def scan(self):
        files = files_in(self.home)
        batch = scanned(files, self.cursors)
        assert not batch.diagnostics
        self.cursors |= {cursor.path: cursor for cursor in batch.cursors}
        self.read |= {o.counts.input_tokens for o in batch.observations}
        self.expected |= {n for n, text in self.lines.items() if text.strip() in self.content}
        assert self.read == self.expected
        assert scan_of(files, self.cursors).files == 0


TestTailedFile = TailedFile.TestCase
TestTailedFile.settings = settings(max_examples=60, stateful_step_count=20)


def test_a_second_scan_reads_nothing_and_growth_reads_only_the_new(local):
    path = write_transcript(local.home, [line("a"), "bad"])
    assert (local.scan().observations, local.scan().files) == (1, 0)
    added = json_lines([line("b", 200)])
    with path.open("ab") as file:
        file.write(added)
    local.restart()
    progress = local.scan()
    assert (progress.total, progress.observations) == (len(added), 1)
    assert local.diagnostics() == [(2, "bad_shape")]


def test_history_outlives_its_file_and_a_mended_file_loses_its_diagnostic(local):
    write_transcript(local.home, [line("a"), "bad", line("b", 200)])
    local.scan()
    path = write_transcript(local.home, [line("b", 200)])
    local.scan()
    path.unlink()
    local.scan()
    assert (local.counts(), local.diagnostics()) == ([(100, 10), (200, 10)], [])


def test_an_edit_in_the_middle_of_a_growing_file_revises_the_call_but_not_past_a_later_line(local):
    padding = {"type": "note", "text": "x" * 9000}
    for output_tokens, growth in ((30, []), (20, [padding])):
        edited = [line("a", 100, output_tokens), line("b", 200, output_tokens), line("b", 200, 5)]
        write_transcript(local.home, [padding, *edited, padding, *growth])
        local.scan()
    assert local.counts() == [(100, 20), (200, 5)]


@pytest.mark.parametrize("parallel_bytes", [0, 2**40])
def test_large_files_are_read_in_pieces_with_or_without_processes(
    local, monkeypatch, parallel_bytes
):
    monkeypatch.setattr(tail, "PASS_BYTES", 2000)
    monkeypatch.setattr(scan, "PARALLEL_BYTES", parallel_bytes)
    monkeypatch.setattr(jobs, "JOB_BYTES", 2000)
    for name in "abcdef":
        write_transcript(local.home, [line(f"{name}{n}") for n in range(30)], name)
    progress = local.scan()
    assert (progress.files, progress.done, len(local.counts())) == (6, progress.total, 180)


def test_a_line_over_the_limit_is_skipped_alone(local, monkeypatch):
    monkeypatch.setattr(tail, "MAX_RECORD_BYTES", 1000)
    write_transcript(local.home, [line("a", arguments="x" * 5000), line("b", 200), "bad"])
    local.scan()
    assert (local.counts(), local.diagnostics()) == (
        [(200, 10)],
        [(1, "too_large"), (3, "bad_shape")],
    )


def test_what_a_reader_held_is_freed_without_the_collector(recordings, agent_runs):
    """A command collects cycles seldom, so a reader in one would keep its file's records."""
    runs = [*recordings, *(run for own in agent_runs.values() for run in own)]
    files = [file for run in runs for file in files_in(run / "home")]
    gc.collect()
    gc.disable()
    try:
        assert scanned(files).observations
        kept = {held.file.format.name for held in gc.get_objects() if type(held) is FilePass}
    finally:
        gc.enable()
    assert not kept
