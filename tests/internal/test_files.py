import os

import pytest

from buddyledger.internal.files import replace_file


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_draft_is_private_until_it_is_whole(tmp_path, monkeypatch):
    modes = []
    monkeypatch.setattr(os, "fsync", lambda file: modes.append(os.fstat(file).st_mode & 0o777))
    replace_file(tmp_path / "settings", b"token", 0o640)
    assert (modes, (tmp_path / "settings").stat().st_mode & 0o777) == ([0o600], 0o640)
