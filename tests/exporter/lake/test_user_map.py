"""The map of users, on a real lake."""

import json

import pytest

from support import samples

pytestmark = pytest.mark.lake


def test_a_team_that_is_assigned_late_replaces_the_rows_in_the_lake(lake, tmp_path):
    hub, path = lake.product("hub"), tmp_path / "spans.json"
    values = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 5}
    spans = [samples.span("chat", user, values | {"user.id": user}) for user in ("ana", "bob")]
    path.write_text(json.dumps(samples.export(*spans, resource={"team": "said"})))
    hub.run("import", path)
    teams = "SELECT user_id, team FROM lake.calls ORDER BY ALL"
    lake.publish(hub)
    assert lake.rows(teams) == [("ana", "said"), ("bob", "said")]
    hub.configure('[users]\nana = { team = "payments" }')
    hub.run("scan")
    lake.publish(hub)
    assert lake.rows(teams) == [("ana", "payments"), ("bob", "said")]
    assert lake.rows("SELECT count(*) FROM lake.hub_calls") == [(2,)]
