"""Importing another machine's backup counts shared history once, and changes nothing in it."""

import tarfile

import pytest

from buddyledger.model.records import Batch
from buddyledger.pipeline.merging import merge_store, prepare_copy
from support import recordings as recorded
from support.forgetting import forget
from support.local import LocalLedger
from support.observations import observed
from support.product import Product
from support.samples import line, write_transcript

CALLS = "SELECT input_tokens, output_tokens, credits FROM calls WHERE counted ORDER BY ALL"


def merge(local, folder):
    prepare_copy(folder, local.pipeline.config)
    return sum(merge_store(local.pipeline, folder))


def test_the_command_adds_what_only_the_other_machine_has(product, tmp_path):
    laptop = Product(tmp_path / "laptop")
    write_transcript(laptop.home, [line("shared", 1), line("there", 2)])
    write_transcript(product.home, [line("shared", 1), line("here", 4)])
    laptop.run("scan")
    laptop.run("backup", tmp_path / "backup")
    before = {path: path.read_bytes() for path in (tmp_path / "backup").iterdir()}
    assert "2 new observations" in product.run("import", tmp_path / "backup")
    assert "0 new observations" in product.run("import", tmp_path / "backup")
    assert [product.json()["total"][name] for name in ("calls", "input_tokens")] == [3, 7]
    assert {path: path.read_bytes() for path in (tmp_path / "backup").iterdir()} == before
    assert "holds no backup" in product.refusal("import", laptop.home)
    assert "own folder" in product.refusal("import", product.data)


@pytest.mark.parametrize("import_first", [True, False])
def test_a_copied_home_with_its_trace_files_counts_once(local, tmp_path, recordings, import_first):
    other = LocalLedger(tmp_path / "other")
    for home in (other.home, local.home):
        recorded.copy_files(recordings, home)
    other.scan()
    expected = other.rows(CALLS)
    other.close()
    steps = [lambda: merge(local, other.settings.folder), local.scan]
    for step in steps if import_first else steps[::-1]:
        step()
        assert local.rows(CALLS) == expected


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_released_store_comes_in_whole(local, tmp_path, name):
    for folder in ("opened", "imported"):
        with tarfile.open(recorded.DATA / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path / folder, filter="data")
    opened = LocalLedger(tmp_path / "opened")
    opened.pipeline.catch_up()
    assert merge(local, tmp_path / "imported" / "data")
    assert local.rows(CALLS) == opened.rows(CALLS)
    opened.close()


def test_what_either_machine_forgot_stays_out_and_nothing_here_is_deleted(local, tmp_path):
    lines = [line(n, n) for n in (1, 2, 3, 4)]
    other = LocalLedger(tmp_path / "other")
    write_transcript(other.home, lines)
    other.scan()
    forget(other, "input_tokens IN (1, 2)")
    other.close()
    write_transcript(local.home, lines[1:3])
    local.scan()
    forget(local, "input_tokens = 3")
    merge(local, other.settings.folder)
    write_transcript(local.home, lines)
    local.scan()
    assert [row[0] for row in local.counts()] == [2, 4]


def test_a_call_here_stays_although_it_pairs_with_one_that_was_forgotten_there(local, tmp_path):
    other = LocalLedger(tmp_path / "other")
    other.pipeline.take(Batch([observed("generation", source="trace")]))
    forget(other)
    other.close()
    local.pipeline.take(Batch([observed("line", at=1000)]))
    merge(local, other.settings.folder)
    assert local.counts() == [(100, 10)]
    local.rebuild()
    assert local.counts() == [(100, 10)]
