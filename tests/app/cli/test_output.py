"""Arguments and output that reach their destination unchanged, on Windows too."""

import codecs
import json
import os
import sys
from types import SimpleNamespace

import click
import pytest

from buddyledger.app.cli import group, main
from support import samples


@pytest.fixture
def used(product):
    samples.write_transcript(product.home, [samples.line("a", cwd="/srv/项目")])
    return product


def test_a_pipe_gets_utf8_whatever_the_code_page(used):
    used.env |= {"PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"}
    assert "项目" in used.run("--by", "project")


def test_output_writes_what_would_be_printed_in_the_format_of_its_extension(used):
    assert used.run("--by", "project", "--output", "用量.CSV") == ""
    saved = (used.root / "用量.CSV").read_bytes()
    assert saved.startswith(codecs.BOM_UTF8)
    assert saved == used.run("--by", "project", "--format", "csv").encode()
    used.run("sql", "SELECT project FROM calls", "--output", "~/a.csv", "--format", "table")
    assert (used.home / "a.csv").read_text("utf-8").split()[-1] == "项目"


def test_only_a_command_that_finishes_replaces_the_file(product):
    file = samples.write(product.root / "a.json", b"earlier")
    product.refusal("sql", "SELEC 1", "--output", file)
    assert file.read_bytes() == b"earlier"
    assert product.attempt("doctor", "--output", file).returncode == 1
    assert "problem" in {finding["level"] for finding in json.loads(file.read_bytes())}
    assert "cannot be written" in product.refusal("sql", "SELECT 1", "--output", "absent/a.csv")


def test_on_windows_a_query_reaches_the_command_as_it_was_typed(monkeypatch):
    query, received = "SELECT '%NAME%', '$NAME', '100%%'", []
    command = click.Command("sql", params=[click.Argument(["query"])])
    command.callback = lambda query: received.append(query)
    monkeypatch.setenv("NAME", "expanded")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["buddyledger", query])
    monkeypatch.setattr(group, "cli", command)
    # What `main` sets for its whole process.
    monkeypatch.setattr(os, "umask", lambda _: 0)
    monkeypatch.setattr(main.gc, "set_threshold", lambda _: None)
    with pytest.raises(SystemExit):
        main.main()
    assert received == [query]


def test_import_expands_the_wildcards_that_a_shell_left(product):
    for name in "ab":
        export = samples.export(samples.stream_span(name, 1, 1))
        samples.write(product.home / "[1]" / f"{name}.json", samples.json_lines([export]))
    done = product.attempt("import", "~/[1]/*.json", "*.absent")
    assert done.stdout.count("1 new") == 2 and "*.absent" in done.stderr


def test_a_csv_of_single_calls_has_the_same_header_without_any(used):
    used.configure("credit_price = 0.05\nkeep_attributes = ['team', 'site']")
    header, row = used.run("--calls", "--format", "csv").splitlines()
    assert used.run("--calls", "--format", "csv", "--until", "2020-01").splitlines() == [header]
    assert "call_id" in header and "项目" in row
