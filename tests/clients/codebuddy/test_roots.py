import os

import pytest

from support.restrictions import bound_by_permissions
from support.samples import json_lines, line, write, write_transcript

BY_PRODUCT = "SELECT product, sum(input_tokens) FROM calls GROUP BY 1 ORDER BY 1"
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX file names and links")


def test_both_workbuddy_roots_are_one_product_and_codebuddy_another(product):
    for root in (".codebuddy", ".workbuddy", ".workbuddy-ai"):
        write_transcript(product.home, [line("same"), line(root, 1)], root=root)
    product.run("scan")
    assert product.rows(BY_PRODUCT) == [("codebuddy", 101), ("workbuddy", 102)]


def test_a_variable_moves_a_root_and_the_settings_add_more(product):
    write_transcript(product.home, [line("default", 1)])
    write_transcript(product.home, [line("moved", 20)], root="工作 配置")
    write_transcript(product.root, [line("extra", 300)], root="更多")
    product.env["CODEBUDDY_CONFIG_DIR"] = str(product.home / "工作 配置")
    product.configure("workbuddy_roots = ['更多']")
    product.run("scan")
    assert product.rows(BY_PRODUCT) == [("codebuddy", 20), ("workbuddy", 300)]


def test_correcting_a_roots_product_moves_its_calls_and_doubles_none(product):
    path = write_transcript(product.root, [line("a")], root="copy")
    for kind in ("codebuddy", "workbuddy", "codebuddy"):
        for _ in range(2):
            product.run("scan", f"--{kind}-roots", "copy")
            path.touch()
        assert product.rows(BY_PRODUCT) == [(kind, 100)]


def test_two_readers_never_claim_one_folder(product):
    write_transcript(product.home, [line("a")], root=".workbuddy")
    folder = product.home / ".workbuddy"
    product.env["CODEBUDDY_CONFIG_DIR"] = str(folder)
    product.run("scan")
    assert product.rows(BY_PRODUCT) == [("workbuddy", 100)]
    refusal = product.refusal("scan", "--codebuddy-roots", folder, "--workbuddy-roots", folder)
    assert "two products" in refusal


@posix
def test_links_loops_pipes_and_odd_names_do_not_stop_a_scan(product):
    folder = write_transcript(product.home, [line("a")]).parent
    (folder / "loop").symlink_to(folder.parent)
    (folder / "self.jsonl").symlink_to(folder / "self.jsonl")
    os.mkfifo(folder / "pipe.jsonl")
    write(folder / os.fsdecode(b"gbk-\xc4\xe3.jsonl"), json_lines([line("b", sessionId=None)]))
    write(folder.joinpath(*["d"] * 40, "deep.jsonl"), b"")
    product.run("scan")
    assert product.rows(BY_PRODUCT) == [("codebuddy", 200)]
    assert product.rows("SELECT code FROM diagnostics") == [("not_listed",)]


@posix
def test_a_transcript_linked_into_the_other_product_counts_once(product):
    path = write_transcript(product.home, [line("a")])
    linked = product.home / ".workbuddy" / "projects" / "demo" / path.name
    linked.parent.mkdir(parents=True)
    linked.symlink_to(path)
    product.run("scan")
    assert product.rows(BY_PRODUCT) == [("codebuddy", 100)]


def test_an_unreadable_file_is_reported_and_read_once_it_can_be(product):
    prefix = bound_by_permissions()
    write_transcript(product.home, [line("a")])
    locked = write_transcript(product.home, [line("b")], "locked")
    locked.chmod(0)
    assert product.attempt("scan", prefix=prefix).returncode == 0
    assert product.rows("SELECT code, path FROM diagnostics") == [("unreadable", str(locked))]
    assert product.rows(BY_PRODUCT) == [("codebuddy", 100)]
    locked.chmod(0o600)
    product.attempt("scan", prefix=prefix)
    assert product.rows(BY_PRODUCT) == [("codebuddy", 200)]
    assert product.rows("FROM diagnostics") == []
