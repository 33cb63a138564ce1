"""A kept attribute becomes a column, so its name must not clash with any that a report uses."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from buddyledger import reports
from buddyledger.app.config.attributes import check_attributes
from buddyledger.model.errors import UserError
from buddyledger.reports.budgets.setting import Budget
from buddyledger.reports.budgets.states import budget_states
from buddyledger.reports.calls import list_calls
from buddyledger.reports.coverage import coverage
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.speed import speed
from buddyledger.reports.usage import usage
from buddyledger.store.published.reader import open_published
from buddyledger.web import endpoints
from buddyledger.web.parameters import Circumstances, Parameters
from support.calls import published
from support.samples import START


@pytest.mark.parametrize("name", ["conflicts", "Errors", "timed_calls", "main_project", "cost"])
def test_the_name_of_a_measure_is_refused(name):
    with pytest.raises(UserError, match=f"keep_attributes: '{name}' cannot be the name"):
        check_attributes([name], {})


def is_allowed(name):
    try:
        check_attributes([name], {})
    except UserError:
        return False
    return True


def test_every_other_name_in_the_reports_sql_can_be_grouped_and_filtered_by(local):
    source = "".join(p.read_text("utf-8") for p in Path(reports.__file__).parent.rglob("*.py"))
    aliases = {*re.findall(r'\bAS "?([a-z_]+)', source), *re.findall(r"(\w+): Annotated", source)}
    names = tuple(sorted(filter(is_allowed, aliases | {"groups", "finest", "spent"})))
    own = {"attributes": json.dumps(dict.fromkeys(names, "x")), "session_id": "s", "model": "m"}
    published(local, [own | {"credits": 2}, own]).close()
    filters = {name: ["x"] for name in names}
    budgets = [
        Budget(period="day", where=dict.fromkeys(names, "x"), **{unit: 9})
        for unit in ("credits", "tokens")
    ]
    preferences = Preferences("UTC", attributes=names, credit_products=("codebuddy",))
    selection, now = (
        Selection(preferences, filters=filters),
        datetime.fromtimestamp(START / 1e3, UTC),
    )
    with open_published(local.settings.published, names) as db:
        for view in (usage, speed, coverage):
            (row,) = view(db, selection, [*names, "tool"]).rows
            assert (row.calls, {row.dimensions[name] for name in names}) == (2, {"x"})
        assert len(list_calls(db, selection)) == 2
        asked = Parameters(Circumstances(), selection, now.date(), "tokens", 1, None, sort="start")
        for endpoint in (endpoints.overview, endpoints.sessions):
            assert endpoint(db, asked)["credits"].estimated == 2
        assert endpoints.findings(db, asked)["rows"] == []
        limited = Selection(replace(preferences, budgets=tuple(budgets)))
        assert all(state.used for state in budget_states(db, limited, now))
