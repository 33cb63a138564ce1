import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar.address import announcing, expected_url, running_url
from buddyledger.model.errors import UserError
from support.product import free_port


def test_the_address_is_the_running_sidecars_and_a_kill_ends_it(product):
    other = Settings(data_dir=str(product.data), http_port=free_port())
    assert running_url(product.data) is None and not product.data.exists()
    sidecar = product.start()
    try:
        assert running_url(product.data) == expected_url(other) == sidecar.url
        assert f"={sidecar.url} " in product.run("env", "--shell", "bash")
    finally:
        sidecar.kill()
    with ThreadPoolExecutor(4) as threads:  # Those who ask must not take each other for a sidecar.
        assert set(threads.map(running_url, [product.data] * 40)) == {None}
    assert expected_url(Settings(data_dir=str(product.data))) == sidecar.url
    assert expected_url(other) == f"http://127.0.0.1:{other.http_port}"


def test_another_program_on_the_sidecars_port_is_not_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        settings = Settings(data_dir=str(tmp_path), http_port=stranger.getsockname()[1])
        with pytest.raises(UserError, match="another program listens"):
            expected_url(settings)


def test_a_sidecar_that_cannot_listen_leaves_no_address(tmp_path):
    (tmp_path / "sidecar.lock").touch()
    with pytest.raises(OSError), announcing(Settings(data_dir=str(tmp_path))):
        raise OSError
    assert running_url(tmp_path) is None and not (tmp_path / "sidecar.url").exists()


def test_asking_needs_no_duckdb(product):
    code = "import sys, buddyledger.app.cli.commands.env; print('duckdb' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=product.env).strip() == b"False"
    )
