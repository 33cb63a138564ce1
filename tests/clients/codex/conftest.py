import pytest

from support import recordings


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    return recordings.unpack(tmp_path_factory.mktemp("codex"), "codex")
