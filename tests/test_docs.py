"""The docs say what the product does."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", text, re.S | re.M)


def test_the_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_reference.py"))
    assert text_of("docs/reference.md") == generator["reference"]()


@pytest.mark.parametrize("name", ["README.md", "README.zh-CN.md"])
def test_the_readme_links_every_page(name):
    text = text_of(name)
    assert [p.name for p in MANUAL if f"]({p.relative_to(ROOT).as_posix()})" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_python_example_runs():
    reading, pricing, _ = blocks(text_of("docs/python.md"), "python")
    names = {}
    exec(reading + pricing, names)
    assert names["stream"].response.status == "ok"


def test_the_example_of_a_span_reaches_the_ledger(product):
    reading, _, sending = blocks(text_of("docs/python.md"), "python")
    with product.serving() as sidecar:
        exec(reading + sending.replace("http://127.0.0.1:4318", sidecar.url), {})
    assert product.rows("SELECT product, model, total_tokens, cache_read_tokens FROM calls") == [
        ("helpdesk", "deepseek-chat", 930, 640)
    ]


def test_every_column_and_json_key_is_documented(filled):
    columns = {row["column_name"] for row in filled.sql("DESCRIBE calls")}
    assert columns <= set(re.findall(r"`(\w+)`", text_of("docs/sql.md")))
    report = filled.json("--monthly-credits", 1000)
    keys = {*report, *report["total"], *report["allowance"], *filled.json("--speed")["total"]}
    assert keys <= set(re.findall(r"`(\w+)`", text_of("docs/reference.md")))
