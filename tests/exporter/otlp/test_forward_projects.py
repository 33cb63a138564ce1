"""A hub learns a call's repository by name, and neither its folder nor its worktree."""

from contextlib import closing

import pytest

from support.forwarding import hurried_store
from support.local_hub import LocalHub
from support.observations import observed
from support.otlp_backend import listening

TREE = {"folder": "/nowhere/shop/.claude/worktrees/SECRET", "project": "SECRET"}


@pytest.fixture
def store(tmp_path, monkeypatch):
    with hurried_store(tmp_path, monkeypatch) as opened:
        yield opened


@pytest.fixture
def backend():
    with listening() as running:
        yield running


@pytest.mark.parametrize("mode", ["observations", "calls"])
def test_a_worktree_goes_under_its_repositorys_name(store, backend, mode):
    store.take(observed("a", **TREE))
    (span,) = store.forward(backend, forward_mode=mode)
    assert span["buddyledger.project"] == "shop" and "SECRET" not in str(span)


def test_a_hub_regroups_what_it_was_sent_before_the_repository_was_known(store, backend, tmp_path):
    def projects():
        with hub.published() as db:
            return dict(db.execute("SELECT input_tokens, project FROM calls").fetchall())

    with closing(LocalHub(tmp_path / "hub")) as hub:
        backend.answer = hub.answering(hub.token("ana"))
        store.take(
            observed("a", 1, session_id="s", folder="/nowhere/shop/api", project="api"),
            observed("title", 2, session_id="s", at=5),
            observed("b", 3, folder="/nowhere/docs", project="docs"),
        )
        store.forward(backend)
        assert projects() == {1: "api", 2: "api", 3: "docs"}
        store.take(observed("c", 4, **TREE))
        assert len(store.forward(backend)) == 2
        assert projects() == {1: "shop", 2: "shop", 3: "docs", 4: "shop"}
