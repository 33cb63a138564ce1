"""What the user pays leads, and a list price beside it is named as one."""

import csv
import io

import pytest

from buddyledger.model.counts import Counts
from buddyledger.reports.footnotes import footnotes
from buddyledger.reports.payment import Payment, payment
from buddyledger.reports.query.selection import Preferences, Selection
from support.calls import published
from support.samples import line, write_transcript


def test_the_amounts_follow_how_the_calls_are_paid(local):
    million = {"counts": Counts(10**6, 0), "model": "gpt-4o"}
    calls = [
        million | {"credits": 10, "session_id": "credits"},
        million | {"session_id": "unreported"},
        million | {"session_id": "key", "product": "codex"},
    ]
    db = published(local, calls)

    def paid(*sessions, price=0.05):
        preferences = Preferences(credit_price=price, credit_products=("codebuddy",))
        selection = Selection(preferences, filters={"session": sessions})
        return payment(footnotes(db, selection), preferences)

    assert paid("key") == Payment(("cost",), "cost")
    assert paid("credits", "unreported") == Payment(("credits", "bill"), "list_price")
    assert paid("credits", price=None).amounts == ("credits", "list_price")
    assert paid("unreported").amounts == ("list_price",)
    assert paid("credits", "key") == Payment(
        ("credits", "bill", "list_price"), "list_price", 1, 2.5
    )


@pytest.mark.slow
def test_nobody_can_take_the_list_price_for_the_bill(product):
    write_transcript(product.home, [line("a", 10**6, 0, usage={"credit": 897.4})])
    price = "[[prices]]\ninput = 70\noutput = 0"
    product.configure(f"currency = 'CNY'\ncurrency_rate = 7\ncredit_price = 0.05\n{price}")
    table = product.run("--by", "model")
    assert table.splitlines()[2].split()[-2:] == ["897.40", "¥44.87"] and "490" not in table
    header, _, row, *_ = product.run("--by", "model", "--unit", "money").splitlines()
    assert header.split()[2] == "Bill" and row.split()[2] == "¥44.87" and "List price" in header
    (row,) = csv.DictReader(io.StringIO(product.run("--by", "model", "--format", "csv")))
    assert (row["bill"], row["list_price"], row["bill_currency"]) == ("44.87", "490.0", "CNY")
    assert (row["credits_cost"], row["cost"]) == ("44.87", "490.0")
    explained = product.run("explain", product.json("--calls")["rows"][0]["call_id"])
    assert "Billed: 897.40 credits, which is ¥44.87." in explained and "List price" in explained
