import pytest

from buddyledger.app.cli.output import plain
from buddyledger.reports.sql import run_query
from buddyledger.store.engine import connect

AGES, AGES_TEXT = "interval 178000000 year", "178000000 years"


@pytest.fixture(scope="module")
def db():
    with connect() as db:
        yield db


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (AGES, AGES_TEXT),
        ("interval 14 month", "1 year 2 months"),
        (f"[[{AGES}, NULL]]", [[AGES_TEXT, None]]),
        (f"array_value({AGES})", [AGES_TEXT]),
        (f"""{{'a "b': {AGES}, 'n': 1.5}}""", {'a "b': AGES_TEXT, "n": 1.5}),
        (f"MAP {{{AGES}: 1}}", {AGES_TEXT: 1}),
        (f"row(1, {AGES})", f"(1, {AGES_TEXT})"),
        (f"union_value(a := {AGES})", AGES_TEXT),
        ("row(1, 'a')", [1, "a"]),
        ("{'TIMESTAMP WITH TIME ZONE': 1}", {"TIMESTAMP WITH TIME ZONE": 1}),
        ("'infinity'::DATE", "infinity"),
        ("NULL", None),
    ],
)
def test_a_value_that_python_cannot_hold_is_text_in_the_same_shape(db, value, shown):
    assert plain(run_query(db, f"SELECT {value}")[1]) == [[shown]]


def test_the_extremes_of_every_type_can_be_fetched(db):
    names, rows = run_query(db, "FROM test_all_types()")
    assert [len(row) for row in plain(rows)] == [len(names)] * 3


def test_deep_nesting_ends_in_text(db):
    ((value,),) = run_query(db, f"SELECT {'[' * 40}1{']' * 40}")[1]
    assert str(value) == f"{'[' * 32}'{'[' * 8}1{']' * 8}'{']' * 32}"


def test_a_query_saved_in_utf16_is_refused_with_the_cause(product):
    refused = product.attempt("sql", "-", stdin="SELECT 1".encode("utf-16"))
    assert refused.returncode == 1 and "The query is not UTF-8" in refused.stderr
