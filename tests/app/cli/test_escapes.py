"""Names come from files and the network, and must not steer the terminal."""

import logging

import pytest

from buddyledger.internal.escapes import LogFormatter, without_escapes
from support.product import Product
from support.samples import line, write_transcript

NAME = "a\x1b]0;title\x07\x9b2J\u202e\rz"
SHOWN = "a?]0;title??2J??z"


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("named"))
    write_transcript(product.home, [line("a", model=NAME)])
    product.run("scan")
    return product


@pytest.mark.parametrize(
    "args",
    [
        ["--by", "model", "--format", "csv"],
        ["sql", "SELECT error(model) FROM calls"],
        ["sql", f'SELECT 1 AS "{NAME}"', "--format", "csv"],
    ],
)
def test_a_name_is_shown_without_its_escapes(named, args):
    done = named.attempt(*args)
    assert SHOWN in done.stdout + done.stderr


def test_the_log_shows_a_name_without_its_escapes():
    assert LogFormatter().format(logging.makeLogRecord({"msg": "%s", "args": (NAME,)})) == SHOWN


def test_other_text_stays_as_it_is():
    text = "支付\u3000网关\t👩\u200d💻\u00a0\r\nline\n"
    assert without_escapes(text) == text
