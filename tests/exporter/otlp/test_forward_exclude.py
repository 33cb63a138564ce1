"""Excluded folders' calls stay on the machine with their telemetry, and so do branches."""

import time
from contextlib import closing

import pytest

from buddyledger.app.config.settings import Settings
from buddyledger.app.writer import requests
from buddyledger.app.writer.handlers import carry_out
from buddyledger.exporter.otlp.queues import Route
from buddyledger.pipeline import rebuilding
from support.forwarding import hurried_store
from support.local_hub import LocalHub
from support.observations import observed
from support.otlp_backend import listening
from support.samples import START

INPUTS = {"observations": "buddyledger.input_tokens", "calls": "gen_ai.usage.input_tokens"}
EXCLUDED = ("/nowhere/personal",)


@pytest.fixture
def store(tmp_path, monkeypatch):
    with hurried_store(tmp_path, monkeypatch) as opened:
        yield opened


@pytest.fixture
def backend():
    with listening() as running:
        yield running


def made_in(folder, number, session=None, **fields):
    place = {"folder": f"/nowhere/{folder}", "project": folder.rpartition("/")[2]}
    return observed(number, number, session_id=session, **place | fields)


def sent(store, backend, mode="observations", excluded=EXCLUDED):
    spans = store.forward(backend, forward_mode=mode, forward_exclude=excluded)
    return {span[INPUTS[mode]] for span in spans}


@pytest.mark.parametrize("mode", INPUTS)
def test_a_folders_calls_stay_until_it_is_taken_out_of_the_setting(store, backend, mode):
    store.take(
        *(made_in("work", 1, "w"), made_in("personal-site", 2), made_in("Personal/diary", 3, "p")),
        observed(3, 3, source="span"),
        observed("generation", 3, source="trace"),
        observed("title", 4, source="span", session_id="p"),
        observed("work's title", 5, source="span", session_id="w"),
        observed("unsaved run", 6, source="span", session_id="u"),
        observed("another program", 7, source="span", client=None, product="gateway"),
    )
    assert sent(store, backend, mode) == {1, 2, 5, 7}
    assert "diary" not in str(backend.spans)
    asked = requests.CountWaiting(
        Route(mode, backend.url), Settings(forward_exclude=EXCLUDED).withheld
    )
    assert list(carry_out(store.pipeline, asked))[-1].waiting_calls == 0
    assert sent(store, backend, mode, excluded=()) >= {3, 4, 6}


@pytest.fixture
def in_a_worktree(tmp_path):
    """A call in a worktree that lies outside its repository, `mine`."""
    (tmp_path / "mine" / ".git" / "worktrees" / "fix").mkdir(parents=True)
    (tmp_path / "fix").mkdir()
    (tmp_path / "fix" / ".git").write_text(f"gitdir: {tmp_path}/mine/.git/worktrees/fix")
    return observed(1, 1, folder=str(tmp_path / "fix"), project="fix")


def test_a_worktree_elsewhere_stays_with_its_repository(store, backend, tmp_path, in_a_worktree):
    store.take(in_a_worktree, made_in("work", 2))
    assert sent(store, backend, excluded=(str(tmp_path / "mine"),)) == {2}


@pytest.mark.parametrize("mode", INPUTS)
def test_a_worktree_that_is_first_seen_during_a_rebuild_stays_too(
    store, backend, tmp_path, in_a_worktree, mode
):
    excluded = (str(tmp_path / "mine"),)
    store.take(made_in("work", 2))
    rebuilding.begin(store.shared.main, store.settings.policy)
    store.take(in_a_worktree)
    store.pipeline.catch_up()
    early = sent(store, backend, mode, excluded)
    store.pipeline.publish()
    assert early | sent(store, backend, mode, excluded) == {2}


@pytest.mark.parametrize(("folder", "expected"), [("work", {1, 2}), ("personal", set())])
def test_new_telemetry_waits_for_the_file_that_names_its_folder(store, backend, folder, expected):
    now = int(time.time() * 1000) - START
    store.take(observed("title", 1, source="span", session_id="s", at=now))
    assert sent(store, backend) == set()
    store.take(made_in(folder, 2, "s", at=now))
    assert sent(store, backend) == expected


def test_a_hub_gets_branches_only_by_the_setting_and_shows_what_a_sidecar_forwards(
    store, backend, tmp_path
):
    with closing(LocalHub(tmp_path / "hub")) as hub:
        backend.answer = hub.answering(hub.token("ana"))
        store.take(made_in("work", 1, branch="fix-login"))
        assert "fix-login" not in str(store.forward(backend))
        (sidecar,) = hub.contacts()["ana"].sidecars
        assert sidecar.version and sidecar.products == ["codebuddy", "workbuddy"]
        store.forward(backend, forward_branches=True, forward_products=("codex",))
        assert hub.rows("SELECT branch FROM calls") == [("fix-login",)]
        (sidecar,) = hub.contacts()["ana"].sidecars
        assert "codex" in sidecar.products
