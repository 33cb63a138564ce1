"""One module declares a client, and everything else takes it from the list."""

import json
import subprocess
import sys

from support import made_up_client
from support.samples import START, export, json_lines, long_id, span, write


def test_a_made_up_client_gets_calls_doctor_lines_and_a_roots_setting(product):
    def run(*args):
        command = [sys.executable, "-P", made_up_client.__file__, *map(str, args)]
        return subprocess.run(command, env=product.env, capture_output=True, text=True).stdout

    def line(name, at, read_so_far):
        fields = {"cwd": "/srv/river", "read_so_far": read_so_far, "written": 5}
        return {"id": long_id(name), "at": START + at} | fields

    def call(name, at, input_tokens):
        counts = {"gen_ai.usage.input_tokens": input_tokens, "gen_ai.usage.output_tokens": 5}
        return span("otter.call", name, counts, at=at)

    lines = json_lines([line("a", 1000, 100), line("b", 9000, 300)])
    diary = write(product.home / ".otter" / "days" / "1.diary", lines.rstrip())
    write(product.root / "den" / "days" / "2.diary", json_lines([line("c", 0, 7), {"id": 1}]))
    product.configure("otter_roots = ['den', 'no den']")
    spans = json.dumps(export(call("a", 0, 100), call("title", 20_000, 40)))
    run("import", write(product.root / "spans.json", spans.encode()))
    run("scan")
    # The last line was read before its end had come, and must not have moved the running total.
    write(diary, lines + json_lines([line("d", 30_000, 1000)]))

    findings = " ".join(run("doctor").split())
    assert f"otter: 1 diary file in {product.home / '.otter'}" in findings
    assert "Set otter_roots to a den" in findings and "Ask the otter." in findings
    query = "SELECT input_tokens, sources, project FROM calls WHERE product = 'otter' ORDER BY 1"
    assert [tuple(row.values()) for row in json.loads(run("sql", query, "--format", "json"))] == [
        (7, "transcript", "river"),
        (40, "span", None),
        (100, "span+transcript", "river"),
        (200, "transcript", "river"),
        (700, "transcript", "river"),
    ]
