import pytest

from support import lake as support


@pytest.fixture(scope="session")
def servers():
    with support.running_servers() as running, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(running.home))
        yield running


@pytest.fixture
def lake(servers, tmp_path):
    return support.Lake(servers, tmp_path)
