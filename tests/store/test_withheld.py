"""Excluded folders are named as calls name theirs."""

from buddyledger.store.withheld import folder_names


def test_a_folder_above_the_real_place_of_a_linked_home_excludes_the_home(tmp_path, monkeypatch):
    (tmp_path / "disk" / "ana").mkdir(parents=True)
    (tmp_path / "ana").symlink_to(tmp_path / "disk" / "ana")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "ana"))
    assert "~" in folder_names((str(tmp_path / "disk"),))
