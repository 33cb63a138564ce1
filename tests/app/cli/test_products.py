"""Reports over several products, of which only some bill in credits."""

import pytest

from support import clients, samples
from support.product import Product, free_port


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, agent_runs):
    product = Product(tmp_path_factory.mktemp("mixed"))
    runs = [*clients.named(agent_runs["claude-code"], "2.1.358/pricing"), agent_runs["codex"][0]]
    clients.write_files(clients.home_files(runs), product.home)
    samples.write_transcript(product.home, [samples.line("no credits", 90, 10)])
    return product


def test_the_bare_report_names_the_products(mixed):
    shown = " ".join(mixed.run().split())
    assert all(f" {title} " in shown for title in ("Claude Code", "Codex", "CodeBuddy"))
    assert "CodeBuddy 100. See --by product." in shown


def test_only_a_product_with_credits_has_calls_without_them(mixed):
    report = mixed.json("report", "--by", "product")
    missing = {row["product"]: row["calls_without_credits"] for row in report["rows"]}
    assert missing == {"claude-code": 0, "codex": 0, "codebuddy": 1}
    assert report["total"]["credits"] is None
    assert sum(row["total_tokens"] for row in report["products"]) == report["total"]["total_tokens"]


def test_one_product_without_credits_sees_none_and_a_list_price(mixed):
    shown = " ".join(mixed.run("--product", "claude-code").split())
    assert "credits" not in shown.lower() and "by product" not in shown
    assert "a list-price estimate, not a subscription's bill" in shown


def test_the_empty_report_names_the_products_that_are_read(product):
    shown = product.run("--disabled-products", "codex")
    assert "Claude Code" in shown and "Codex" not in shown and len(shown.splitlines()) <= 10
    assert ".qwen" in shown and ".codex" not in shown


def test_doctor_says_what_is_switched_off_and_what_is_not_forwarded(mixed):
    flags = ("--forward", f"http://127.0.0.1:{free_port()}", "--disabled-products", "qwen-code")
    said = " ".join(mixed.attempt("doctor", *flags, "--forward-products", "codex").stdout.split())
    assert "Switched off: qwen-code." in said and "lacks them: Claude Code (3)." in said
