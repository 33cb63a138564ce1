"""A project is a repository, with its folders and its worktrees, also when they are gone."""

import os
import shutil
import subprocess

import pytest

from buddyledger.localsources.repositories import locate
from buddyledger.model.records import Batch
from buddyledger.pipeline.forget_choice import choose_calls
from buddyledger.reports.query.selection import Selection
from buddyledger.sdk import folders
from buddyledger.sdk.folders import read_workplace
from buddyledger.store.published.reader import open_published
from support.observations import observed


@pytest.fixture
def home(local, monkeypatch):
    local.home.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(local.home))
    caches = [one for one in vars(folders).values() if hasattr(one, "cache_clear")]
    for cached in caches:
        cached.cache_clear()
    yield local.home
    for cached in caches:
        cached.cache_clear()


def git(folder, *words):
    if not shutil.which("git"):
        pytest.skip("Git is not installed")
    folder.mkdir(parents=True, exist_ok=True)
    environment = {n: os.environ[n] for n in ("PATH", "HOME", "SYSTEMROOT") if n in os.environ}
    person = ("-c", "user.name=Ana", "-c", "user.email=ana@example.com")
    subprocess.run(
        ["git", *person, *words], cwd=folder, env=environment, check=True, capture_output=True
    )


def repository(folder, *worktrees):
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Begin")
    for worktree in worktrees:
        git(folder, "worktree", "add", "--detach", worktree)


def work_in(local, *stated):
    """One call in each folder. Returns the published project of every folder."""
    places = (read_workplace(str(local.home / one[2:]) if one[0] == "~" else one) for one in stated)
    local.pipeline.take(Batch([observed(p.folder, **p._asdict()) for p in places]))
    local.pipeline.publish()
    with open_published(local.settings.published) as db:
        return dict(db.execute("SELECT folder, project FROM calls").fetchall())


def test_folders_and_worktrees_count_as_their_repository(local, home):
    repository(home, "dotfiles-copy")
    repository(home / "shop", "../hotfix", "../deleted", ".claude/worktrees/here")
    git(home, "clone", "--bare", "shop", "mirror.git")
    git(home / "mirror.git", "worktree", "add", "--detach", "../checkout")
    repository(home / "shop" / "vendor" / "lib")
    git(
        home / "shop", "-c", "protocol.file.allow=always", "submodule", "add", "./vendor/lib", "sub"
    )
    shutil.rmtree(home / "deleted")
    for name in ("shop/packages/api", "hotfix/src", "notes/2026", "odd"):
        (home / name).mkdir(parents=True)
    (home / "odd" / ".git").write_bytes(b"gitdir: \xff\0/worktrees/")
    expected = {
        **dict.fromkeys(("~/shop", "~/shop/packages/api", "~/shop/gone/deep"), "shop"),
        **dict.fromkeys(("~/hotfix/src", "~/deleted/src", "~/.codex/worktrees/ab12/shop"), "shop"),
        **dict.fromkeys(("~/shop/.claude/worktrees/here", "~/shop/.claude/worktrees/gone"), "shop"),
        "~/shop/vendor/lib": "lib",
        "~/shop/sub": "sub",
        "~/checkout": "mirror",
        "~/odd": "odd",
        "~": "~",
        "~/notes/2026": "2026",
        "~/dotfiles-copy": "dotfiles-copy",
        "~/.claude/worktrees/loose": "loose",
    }
    assert work_in(local, *expected) == expected


@pytest.mark.parametrize("top", ["D:/work/shop", "/nowhere/shop", "//server/share/shop"])
def test_without_the_disk_a_worktrees_path_tells_its_repository_in_any_order(local, top):
    below = [f"{top}/packages/api", top]
    assert list(map(work_in(local, *below, f"{top}-two").get, below)) == ["api", "shop"]
    found = work_in(local, f"{top}/.claude/worktrees/fix-login/src")
    assert sorted(found.values()) == ["shop", "shop", "shop", "shop-two"]


def test_repositories_of_one_name_stay_apart_and_forgetting_takes_one_whole(local, home, tmp_path):
    for owner in "ab":
        (home / owner / "api" / ".git").mkdir(parents=True)
    found = work_in(local, "~/a/api/src", "~/a/api/docs", "~/b/api/src", "~/.codex/worktrees/1/api")
    assert sorted(found.values()) == ["a/api", "a/api", "b/api", "worktrees/api"]
    with open_published(local.settings.published) as db:
        selection = Selection(filters={"project": ["a/api"]})
        assert choose_calls(db, selection, tmp_path / "chosen").rows == 2


def test_a_rebuild_looks_again_and_remembers_a_worktree_that_is_gone(local, home):
    repository(home / "shop", "../fix")
    for name in ("new/src", "shop/moved"):
        (home / name).mkdir(parents=True)
    before = work_in(local, "~/fix", "~/new/src", "~/shop/moved")
    assert before == {"~/fix": "shop", "~/new/src": "src", "~/shop/moved": "shop"}
    git(home / "shop", "worktree", "remove", "../fix")
    for name in ("new", "shop/moved"):
        git(home / name, "init")
    assert work_in(local) == before
    local.rebuild()
    assert work_in(local) == {"~/fix": "shop", "~/new/src": "new", "~/shop/moved": "moved"}


def test_each_folder_is_looked_at_once(home, monkeypatch):
    looked, isdir = [], os.path.isdir
    monkeypatch.setattr(os.path, "isdir", lambda path: looked.append(path) or isdir(path))
    (home / "shop" / ".git").mkdir(parents=True)
    known = dict.fromkeys(f"~/shop/packages/{number}" for number in range(20))
    found = locate(known, known)
    assert set(found.values()) == {"~/shop"} and len(looked) == len(set(looked))
    looked.clear()
    assert locate(found, ()) == found and not looked


def test_a_worktree_that_has_only_a_name_joins_the_folder_that_comes_later(local):
    trees = ["/home/li/.codex/worktrees/1/shop/api", "/home/li/.claude-worktrees/shop/fix"]
    assert set(work_in(local, trees[0]).values()) == {"shop"}
    assert set(work_in(local, trees[1], "/home/li/shop", "/home/li/shop/web").values()) == {"shop"}
