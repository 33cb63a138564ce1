"""A script can change settings, and connect a machine to a hub."""

import os
import tomllib

import pytest

from support.product import free_port
from support.samples import line, write_transcript

COMMENTED = "# Mine.\ncycle_day = 5  # Payday.\n\n[aliases]\n# Ours.\nx = 'gpt-5'\n"


def test_it_keeps_comments_and_puts_a_setting_above_the_tables(product):
    product.configure(COMMENTED)
    product.run("config", "set", "cycle_day", 7, "currency", "cny", "currency-rate", 7.1)
    product.run("config", "set", "disabled_sources", "ide,log", "attributes", "{team = 'a'}")
    saved = product.config.read_text()
    assert all(comment in saved for comment in ("# Mine.", "# Payday.", "# Ours."))
    assert tomllib.loads(saved) == {
        "cycle_day": 7,
        "currency": "CNY",
        "currency_rate": 7.1,
        "aliases": {"x": "gpt-5"},
        "disabled_sources": ["ide", "log"],
        "attributes": {"team": "a"},
    }
    product.run("config", "unset", "currency", "currency_rate", "timezone")
    assert "currency" not in product.config.read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("cycle_day", 9, "cycle_dya", 1), "Did you mean cycle_day?"),
        (("cycle_day", 40), "<= 31"),
        (("cycle_day",), "needs a value"),
        (("currency_rate", 7), "needs a currency"),
        (("forward", "hub"), "must be a URL"),
        (("forward_token", "bl_secret"), "Pipe it in"),
        (("forward_token",), "no line for forward_token"),
    ],
)
def test_a_mistake_changes_nothing(product, words, cause):
    product.configure(COMMENTED)
    refusal = product.refusal("config", "set", *words)
    assert cause in refusal and "bl_secret" not in refusal
    assert product.config.read_text() == COMMENTED


def test_connecting_takes_the_secret_from_a_pipe_and_says_what_will_be_sent(product):
    places = {"shop": "/srv/shop", "diary": str(product.home / "personal" / "diary")}
    for name, folder in places.items():
        write_transcript(product.home, [line(name, cwd=folder, sessionId=name)], name)
    product.config.chmod(0o644)
    product.run("config", "set", "forward_exclude", "~/personal")
    url = f"http://127.0.0.1:{free_port()}"
    said = product.run("config", "set", "forward", url, "forward_token", "-", stdin=b"bl_x\r\n")
    said = " ".join(said.split())
    assert "CodeBuddy and WorkBuddy, from the first: 1 so far" in said
    assert "Projects: shop." in said and "names their folders: 1." in said
    assert tomllib.loads(product.config.read_text())["forward_token"] == "bl_x"
    assert os.name == "nt" or product.config.stat().st_mode & 0o077 == 0
