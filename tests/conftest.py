import signal

import pytest
from hypothesis import settings

from buddyledger.clients import CLIENTS
from buddyledger.internal import i18n
from support import recordings as recorded
from support.local import LocalLedger
from support.product import Product
from support.samples import write

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def product(tmp_path):
    return Product(tmp_path)


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    return recorded.unpack(tmp_path_factory.mktemp("recordings"))


@pytest.fixture(scope="session")
def agent_runs(tmp_path_factory):
    """The recordings of every other coding agent, by product."""
    names = [client.name for client in CLIENTS if client.name not in (None, "codebuddy")]
    return {name: recorded.unpack(tmp_path_factory.mktemp(name), name) for name in names}


@pytest.fixture(scope="session")
def filled(tmp_path_factory, recordings):
    """A store of every recording's files and spans. Tests that use it only read."""
    product = Product(tmp_path_factory.mktemp("filled"))
    recorded.copy_files(recordings, product.home)
    product.run("scan")
    # As one file of lines, which takes one transaction and not a hundred.
    lines = b"\n".join(path.read_bytes().strip() for path in recorded.exports(recordings))
    product.run("import", write(product.root / "exports.jsonl", lines))
    return product


@pytest.fixture
def speak():
    """Sets this process's language for one test."""
    yield i18n.set_language
    i18n.set_language(i18n.ENGLISH)


@pytest.fixture
def local(tmp_path):
    ledger = LocalLedger(tmp_path)
    yield ledger
    ledger.close()


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=4, help="how often test_kills.py kills")
    parser.addoption("--seed", default="0", help="for the moments of those kills")
    parser.addoption("--crowds", type=int, default=4, help="how many random stores to build")
