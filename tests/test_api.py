"""`buddyledger.api`, in a program of its own with a throwaway home."""

import json
import subprocess
import sys

from support.samples import line, write_transcript


def program(product, source):
    start = "import json\nfrom buddyledger.api import Ledger, LedgerError\n"
    command = [sys.executable, "-c", start + source]
    return subprocess.run(command, env=product.env, capture_output=True, text=True, check=True)


def test_a_report_and_a_query_have_the_terminals_figures(product):
    lines = [line("a", 100), line("b", 20, model="glm-5"), line("c", 3, model="--json 混元")]
    write_transcript(product.home, lines)
    source = """
ledger = Ledger(timezone="Asia/Shanghai")
print(json.dumps([
    ledger.report("2026-09", by=["day", "model"], where={"model": ["hy3", "--json 混元"]}),
    ledger.report(calls=True, limit=1, sort="tokens", speed=False)["rows"][0]["input_tokens"],
    ledger.sql("SELECT sum(input_tokens) AS n FROM calls WHERE model != '--json 混元'"),
]))"""
    report, largest, rows = json.loads(program(product, source).stdout)
    models = ("--model", "hy3", "--model", "--json 混元")
    options = ("2026-09", "--by", "day,model", "--timezone", "Asia/Shanghai", *models)
    assert report == product.json("report", *options)
    assert (report["total"]["input_tokens"], largest, rows) == (103, 100, [{"n": 120}])


def test_a_refusal_is_raised_and_a_note_is_a_warning(product):
    write_transcript(product.home, [line("a")])
    source = """
Ledger().scan()
assert Ledger().report(where={"model": "no-such"})["rows"] == []
try:
    Ledger().sql("DELETE FROM calls")
except LedgerError as error:
    print(error)"""
    done = program(product, source)
    assert done.stdout.startswith("Error: ") and "UserWarning" in done.stderr
    assert "no-such" in done.stderr


def test_settings_and_filters_take_pythons_own_types(product):
    lines = [line("a", 100, 0), line("b", 20, 0, model="glm-5"), line("c", 3, 0, model="mine")]
    write_transcript(product.root / "elsewhere", lines)
    source = f"""
ledger = Ledger(
    codebuddy_roots=["/absent", {str(product.root / "elsewhere" / ".codebuddy")!r}],
    disabled_sources=("ide", "log"),
    aliases={{"mine": "own"}},
    prices=[{{"model": "own", "input": 1_000_000, "output": 0}}],
    behind_tls_proxy=False,
    forward_branches=True,
    user="ana",
    forward_token="bl_secret",
)
print(ledger.report(model=["hy3", "glm-5"])["total"]["input_tokens"])
print(ledger.report(model="mine")["total"]["cost"])
try:
    Ledger(time_zone="UTC")
except LedgerError as error:
    print(error)"""
    tokens, cost, refusal = program(product, source).stdout.splitlines()
    assert (int(tokens), float(cost)) == (120, 3) and "time_zone" in refusal
