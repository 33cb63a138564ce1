"""The vendor's export beside the ledger. Its layout is reported: no real file was seen."""

import csv
import io
import zipfile
from datetime import datetime
from decimal import Decimal

import pytest
from openpyxl import Workbook

from buddyledger.model.errors import UserError
from buddyledger.reports.bill import sheets
from buddyledger.reports.bill.export import read_bill
from support.product import CANARY, Product
from support.samples import line, long_id, write, write_transcript

HEADER = ["RequestID", "积分消耗", "User Prompt", "模型", "客户端", "时间"]
PROMPT = f'{CANARY}, "quoted";\nsecond line\t= 1.50'
MINUTE_MS = 60_000


def billed(turn, credits, minute, model="hy3", day=29):
    """The samples' START is 16:00 in Beijing."""
    at = f"2026-09-{day} {16 + minute // 60}:{minute % 60:02}:00"
    return [long_id(turn), credits, PROMPT, model, "CLI", at]


def called(turn, credits, minute, number=0, **data):
    usage = {} if credits is None else {"credit": credits}
    data["conversationRequestId"] = long_id(turn)
    return line(f"{turn}{number}", at=minute * MINUTE_MS + number, usage=usage, data=data)


def xlsx(rows):
    book, content = Workbook(), io.BytesIO()
    book.active.title = "Usage Details"
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def as_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


CALLS = [
    *(called("same", 1.25, 0), called("same", 0.75, 0, 1)),
    *(called("short", 1, 10), called("unreported", 1, 20), called("unreported", None, 20, 1)),
    *(called("other login", 4, 30), called("late", 5, 200)),
    called("own key", None, 40, requestModelId="custom-local:hy3"),
]
ROWS = [
    *(billed("same", "2.00", 0), billed("title", "0.05", 1), billed("short", "3.50", 10)),
    *(billed("unreported", "1.60", 20), billed("picture", "8.00", 50, "hunyuan-image")),
    *(billed("laptop", "6.00", 120), billed("old", "7.00", 0, day=28)),
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    product = Product(tmp_path_factory.mktemp("bill"))
    write_transcript(product.home, CALLS)
    product.configure('credit_price = 0.1\ncurrency = "CNY"')
    write(product.root / "usage.xlsx", xlsx([HEADER, *ROWS]))
    return product


def test_the_difference_is_split_into_turns_each_with_its_cause(home):
    found = home.json("bill", "usage.xlsx")
    assert found["total"] == {"bill_credits": 28.15, "ledger_credits": 13, "difference": 15.15}
    turns = {t["turn_id"]: (t["kind"], t["cause"], t["difference"]) for t in found["turns"]}
    assert turns == {
        long_id("same"): ("agree", None, 0),
        long_id("short"): ("differ", "missing_calls", 2.5),
        long_id("unreported"): ("differ", "unreported_credits", 0.6),
        long_id("title"): ("only_on_bill", "background", 0.05),
        long_id("picture"): ("only_on_bill", "media", 8),
        long_id("laptop"): ("only_on_bill", "elsewhere", 6),
        long_id("old"): ("only_on_bill", "before_records", 7),
        long_id("other login"): ("only_here", "other_account", -4),
        long_id("late"): ("only_here", "bill_lags", -5),
    }
    assert [(kind["kind"], kind["turns"]) for kind in found["kinds"]] == [
        *(("agree", 1), ("differ", 2), ("only_on_bill", 4), ("only_here", 2))
    ]


def test_it_prices_the_difference_and_neither_shows_nor_stores_a_prompt(home):
    table, rows = home.run("bill", "usage.xlsx"), home.run("bill", "usage.xlsx", "--format", "csv")
    assert "The bill has 15.15 (¥1.52) more." in " ".join(table.split())
    assert len(rows.splitlines()) == 10
    assert CANARY not in table + rows
    assert not home.leaks()
    assert home.rows("SELECT sum(credits) FROM calls") == [(13,)]


def test_without_a_common_id_it_compares_by_day_and_model(home):
    write(
        home.root / "other.csv", as_csv([HEADER, billed("x", "20", 0), billed("y", "1", 5, "k2")])
    )
    found = home.json("bill", "other.csv")
    assert found["matched_by"] == "day_and_model"
    assert {(d["model"], d["bill_credits"], d["ledger_credits"]) for d in found["days"]} == {
        *(("hy3", 20, 13), ("k2", 1, None))
    }
    assert "No id on the bill matches" in home.run("bill", "other.csv")


def changed(column, change):
    return [HEADER, *([*row[:column], change(row[column]), *row[column + 1 :]] for row in ROWS)]


SAVED = {
    "UTF-8 with a mark": as_csv([HEADER, *ROWS], "utf-8-sig"),
    "GBK": as_csv([HEADER, *ROWS], "gbk"),
    "Unicode text": as_csv([HEADER, *ROWS], "utf-16", delimiter="\t"),
    "decimal commas": as_csv(changed(1, lambda n: n.replace(".", ",")), delimiter=";"),
    "Excel's dates": as_csv(changed(5, lambda at: at[:-3].replace("-0", "/").replace("-", "/"))),
    "typed cells": xlsx(changed(5, datetime.fromisoformat)),
    "another order": xlsx(row[::-1] for row in [HEADER, *ROWS]),
    "no prompt": xlsx(row[:2] + row[3:] for row in [[*HEADER[:4], "使用端", "时间"], *ROWS]),
    "a title and a sum": xlsx([["九月"], [], HEADER, *ROWS, [], ["合计", "28.15"]]),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_the_download(home, tmp_path, content):
    saved = read_bill([str(write(tmp_path / "saved", content))])
    assert saved == read_bill([str(home.root / "usage.xlsx")])


def test_a_row_in_two_files_counts_once_and_an_id_may_repeat_within_one(tmp_path):
    first = write(tmp_path / "a", xlsx([HEADER, *ROWS[:3], ROWS[2]]))
    second = write(tmp_path / "b", as_csv([HEADER, *ROWS[1:]]))
    bill = read_bill([str(first), str(second)])
    assert (sum(row.credits for row in bill.rows), bill.repeated_rows) == (Decimal("31.65"), 2)


BAD = {
    "no row with the headers": b"a,b\n1,2\n",
    "no request below": xlsx([HEADER]),
    "In row 2, 积分消耗 is no number": xlsx(changed(1, lambda _: CANARY)),
    "In row 2, 时间 is no time": xlsx(changed(5, lambda _: CANARY)),
    "the day or the month first": as_csv(changed(5, lambda _: "01/02/2026 10:00")),
    "cut off": as_csv([HEADER, *ROWS])[:-50],
    "more cells than the header": as_csv([HEADER, [*ROWS[0], CANARY]]),
    "damaged": xlsx([HEADER, *ROWS])[:-100],
}


@pytest.mark.parametrize(("cause", "content"), BAD.items(), ids=range(len(BAD)))
def test_a_bad_file_is_refused_with_its_cause_and_no_cell(tmp_path, cause, content):
    with pytest.raises(UserError, match=cause) as refusal:
        read_bill([str(write(tmp_path / "bad", content))])
    assert CANARY not in str(refusal.value)


def test_a_workbook_that_unpacks_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MOST_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "large", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", bytes(2**21))
    with pytest.raises(UserError, match="more than 1 MiB"):
        read_bill([str(tmp_path / "large")])
