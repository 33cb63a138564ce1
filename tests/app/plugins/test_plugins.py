"""A package that declares the entry point gets all that a built-in client gets, and harms none."""

import json

import pytest

from buddyledger.localsources import scan
from support import samples
from support.plugins import OTTER, call, changed, install, line, write_diary
from support.product import CANARY, eventually
from support.samples import export, json_lines, write

pytestmark = pytest.mark.slow
INPUTS = "SELECT input_tokens FROM calls ORDER BY 1"


def inputs(product):
    return product.json("report")["total"]["input_tokens"]


def test_it_is_scanned_received_set_up_examined_and_shown(product):
    install(product)
    lines = json_lines([line("a", 1000, 100), line("b", 9000, 300)])
    diary = write(product.home / ".otter" / "days" / "1.diary", lines.rstrip())
    write(product.root / "den" / "days" / "2.diary", json_lines([line("c", 0, 7), {"id": 1}]))
    product.configure("otter_roots = ['den', 'no den']")
    product.run("scan")
    # The last line was read before its end had come, and must not have moved the running total.
    write(diary, lines + json_lines([line("d", 30_000, 1000)]))

    with product.serving() as sidecar:
        product.run("setup", "otter", "--yes")
        assert sidecar.post(export(call("a", 0, 100), call("title", 20_000, 40))).status == 200
        findings = " ".join(product.attempt("doctor").stdout.split())
        eventually(lambda: b'"Otter"' in sidecar.request("GET", "/api/overview").body)
    assert json.loads((product.home / ".otter/settings.json").read_text()) == {
        "export": sidecar.url
    }
    assert f"otter: 1 diary file in {product.home / '.otter'}" in findings
    assert "Set otter_roots to a den" in findings and "Ask the otter." in findings
    assert "The plugin otter is loaded from otter-plugin 1.0." in findings
    assert "Otter: its telemetry arrives." in findings
    query = "SELECT input_tokens, sources, project FROM calls WHERE product = 'otter' ORDER BY 1"
    assert product.rows(query) == [
        (7, "transcript", "river"),
        (40, "span", None),
        (100, "span+transcript", "river"),
        (200, "transcript", "river"),
        (700, "transcript", "river"),
    ]
    assert not product.leaks()


def test_a_repeated_report_and_status_line_import_no_plugin_yet_miss_no_change(product):
    mark = product.root / "imported"
    source = f"{OTTER}\nopen({str(mark)!r}, 'w').close()\n"
    module = install(product, source)
    write_diary(product.home, "1", line("a", 0, 100))
    product.run("scan")

    def repeat(*command):
        # A status line does not wait for figures that take long.
        first = eventually(lambda: "still reading" not in (text := product.run(*command)) and text)
        mark.unlink(missing_ok=True)
        assert product.run(*command) == first
        assert not mark.exists()
        return first

    assert "105" in repeat("report")
    repeat("statusline")
    write_diary(product.home, "later/2", line("b", 0, 20))
    assert inputs(product) == 120
    write_diary(product.home, "later/2", line("b", 0, 20), line("c", 9, 23))
    assert inputs(product) == 123
    write(module, source.replace('"Otter"', '"Sea otter"').encode())
    assert "Sea otter" in " ".join(product.attempt("doctor").stdout.split())


def test_one_that_fails_to_load_is_named_and_its_settings_stop_nothing(product):
    install(product)
    install(product, "print('hello')\nimport no_such_module", "mink")
    product.configure("mink_roots = ['burrow']\ndisabled_products = ['mink']")
    write_diary(product.home, "1", line("a", 0, 100))
    done = product.attempt("report", "--json")
    assert json.loads(done.stdout)["total"]["input_tokens"] == 100
    named = "The plugin mink of mink-plugin 1.0 is skipped. ModuleNotFoundError"
    assert named in done.stderr
    assert "no setting 'mink_roots'" in product.refusal("config", "set", "mink_roots", "den")
    done = product.attempt("doctor")
    assert done.returncode == 1 and f"problem {named}" in " ".join(done.stdout.split())


def test_a_fault_costs_one_file_until_the_reader_is_mended(product):
    raising = "        assert line.written, line.said\n        counts ="
    install(product, changed("        counts =", raising))
    samples.write_transcript(product.home, [samples.line("own", 1000)])
    write_diary(product.home, "1", line("a", 0, 100))
    bad = write_diary(product.home, "2", line("b", 0, 20, written=0))
    assert inputs(product) == 1100
    ((path, message),) = product.rows("SELECT path, message FROM diagnostics")
    assert path == str(bad) and "of otter failed with AssertionError at otter.py:" in message
    assert CANARY not in product.attempt("doctor").stdout and not product.leaks()
    install(product)
    assert (inputs(product), product.rows("FROM diagnostics")) == (1120, [])


def test_other_processes_read_its_files_too(product):
    install(product)
    padding = "x" * 2**20
    for name in "ab":
        lines = (line(f"{name}{n}", n, n + 1, said=padding) for n in range(50))
        assert write_diary(product.home, name, *lines).stat().st_size > scan.PARALLEL_BYTES / 2
    assert inputs(product) == 100
