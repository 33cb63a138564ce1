"""What of a hub's own machine stays out of the lake: other coding agents, and folders."""

import msgspec
import pytest

from buddyledger.app.config.settings import Settings
from buddyledger.exporter.lake.rounds import Outcome, run
from buddyledger.model.records import Batch
from buddyledger.store.published.reader import open_published
from support.local import LocalLedger
from support.observations import observed

pytestmark = pytest.mark.lake


def test_only_the_hubs_own_use_stays_behind(lake):
    product = lake.product("hub")
    hub = LocalLedger(product.root)
    codex, here = {"client": "codex", "product": "codex"}, hub.pipeline.machine
    own = [observed("a", 1, machine=here), observed("b", 2, machine=here, **codex)]
    hub.pipeline.take(Batch([*own, observed("c", 3, machine="laptop", **codex)]))
    hub.pipeline.publish()
    hub.close()

    def published(*named):
        withheld = Settings(forward_products=named).withheld
        request = msgspec.structs.replace(lake.round_request(product), withheld=withheld)
        assert run(request) == Outcome(complete=True)
        return lake.rows("SELECT list(input_tokens ORDER BY input_tokens) FROM calls")[0][0]

    assert published() == [1, 3]
    assert published("codex") == [1, 2, 3]


def test_projects_of_one_name_reach_the_lake_without_their_parent_folders(lake):
    product = lake.product("hub")
    hub = LocalLedger(product.root)
    placed = [observed(n, n, project="backend", folder=f"/srv/client-{n}/backend") for n in (1, 2)]
    hub.pipeline.take(Batch([*placed, observed(3, 3)]))
    hub.pipeline.publish()
    hub.close()
    assert run(lake.round_request(product)) == Outcome(complete=True)
    projects = "SELECT project FROM calls ORDER BY input_tokens"
    with open_published(hub.settings.published) as db:
        assert db.execute(projects).fetchone() == ("client-1/backend",)
    assert lake.rows(projects) == [("backend",), ("backend",), (None,)]


def test_a_model_named_by_its_path_reaches_the_lake_without_the_folders(lake):
    product = lake.product("hub")
    hub = LocalLedger(product.root)
    names = ["/home/o'neil/m.gguf", "C:\\Users\\dev\\m", "/", "org/m", None]
    named = [observed(n, n, model=name, requested_model=name) for n, name in enumerate(names, 1)]
    hub.pipeline.take(Batch(named))
    hub.pipeline.publish()
    hub.close()
    assert run(lake.round_request(product)) == Outcome(complete=True)
    found = lake.rows("SELECT model, requested_model FROM calls ORDER BY input_tokens")
    assert found == [(name, name) for name in ("m.gguf", "m", None, "org/m", None)]
