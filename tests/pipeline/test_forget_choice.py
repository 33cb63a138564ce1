"""`forget` takes a name exactly, so that a second run cannot move on to a similar one."""

import pytest

from buddyledger.pipeline.forget_choice import choose_calls
from buddyledger.reports.query.selection import Preferences, Selection
from support.calls import published
from support.local import LocalLedger

TITLES = Preferences(product_titles={"codebuddy": "Code Buddy"})


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    local = LocalLedger(tmp_path_factory.mktemp("choice"))
    calls = [
        {"project": "website", "user_id": "cy", "session_id": "session-10"},
        {"project": "api"},
        *({"project": "api", "folder": f"/{owner}/api"} for owner in "ab"),
        *({"project": "docs", "folder": f"/{owner}/docs"} for owner in "ab"),
    ]
    with published(local, calls) as connection:
        yield connection
    local.close()


@pytest.mark.parametrize(
    ("dimension", "value", "calls", "nearest"),
    [
        ("project", "website", 1, None),
        ("project", "Website", 0, ["website"]),
        ("project", "WEB*", 1, None),
        ("project", "api", 1, None),
        ("project", "a/api", 1, None),
        ("project", "*/api", 2, None),
        ("project", "docs", 0, ["a/docs", "b/docs"]),
        ("user", "Cy", 0, ["cy"]),
        ("session", "session-1", 0, ["session-10"]),
        ("session", "session-1*", 1, None),
        ("product", "Code Buddy", 0, ["codebuddy"]),
    ],
)
def test_only_a_pattern_matches_loosely(db, tmp_path, dimension, value, calls, nearest):
    choice = choose_calls(db, Selection(TITLES, filters={dimension: [value]}), tmp_path / "chosen")
    assert choice.found.total.calls == len((tmp_path / "chosen").read_bytes().splitlines()) == calls
    assert [miss.nearest for miss in choice.misses] == ([nearest] if nearest else [])
