"""`import FOLDER` with another machine's data folder, which it may only read."""

import pytest

from support.product import Product
from support.restrictions import bound_by_permissions
from support.samples import line, write_transcript


@pytest.fixture
def laptop(tmp_path):
    laptop = Product(tmp_path / "laptop")
    write_transcript(laptop.home, [line("there", 2)])
    laptop.run("scan")
    return laptop


def test_a_read_only_data_folder_is_imported(product, laptop):
    prefix = bound_by_permissions()
    for path in filter(lambda path: path.is_file(), laptop.data.iterdir()):
        path.chmod(0o400)
    done = product.attempt("import", laptop.data, prefix=prefix)
    assert "1 new observation" in done.stdout, done.stderr


def test_a_data_folder_that_a_sidecar_writes_is_refused(product, laptop):
    with laptop.serving():
        assert "is in use" in product.refusal("import", laptop.data)
