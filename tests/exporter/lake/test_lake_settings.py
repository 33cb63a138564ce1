"""What the lake says and leaves alone when it cannot be used. These need no server."""

import subprocess
import sys

import pytest

from support import samples
from support.product import eventually, free_port

SECRETS = {"lake_password": "SECRET-1", "lake_s3_key_id": "SECRET-2", "lake_s3_secret": "SECRET-3"}


def configure(product, **changed):
    address = f"127.0.0.1:{free_port()}"
    settings = SECRETS | {
        "lake": f"postgresql://hub@{address}/buddyledger",
        "lake_data": "s3://usage/lakes",
        "lake_s3_endpoint": f"http://{address}",
    }
    product.configure("".join(f"{n} = '{value}'\n" for n, value in (settings | changed).items()))


@pytest.mark.parametrize(
    ("changed", "advice"),
    [
        ({"lake": "postgresql://hub:SECRET-4@127.0.0.1/db"}, "set lake_password"),
        ({"lake": "postgresql://127.0.0.1/db?password=SECRET-4"}, "set lake_password"),
        ({"lake": "host=127.0.0.1 password=SECRET-4"}, "postgresql://USER@HOST"),
        ({"lake": "postgresql://127.0.0.1:SECRET-4/db"}, "not a valid URL"),
        ({"lake": "postgresql://127.0.0.1/db?hostaddr=127.0.0.1"}, "takes only sslmode"),
        ({"lake_data": "lakes"}, "s3://BUCKET/FOLDER"),
        ({"lake_s3_endpoint": ""}, "needs lake_s3_endpoint"),
        ({"lake_s3_secret": ""}, "needs lake_s3_key_id and lake_s3_secret"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(product, changed, advice):
    configure(product, **changed)
    refusal = product.refusal("report")
    assert advice in refusal and "SECRET" not in refusal


def test_a_hub_with_a_wrong_setting_does_not_start(product):
    configure(product, lake_data="")
    ports = ("--http-port", free_port(), "--grpc-port", free_port())
    assert "needs lake_data" in product.refusal("serve", *ports)


@pytest.mark.parametrize("name", SECRETS)
def test_a_secret_has_no_flag(product, name):
    assert "No such option" in product.refusal("report", "--" + name.replace("_", "-"), "x")


def test_a_missing_extension_is_explained_and_not_fetched(product):
    configure(product)
    assert "INSTALL ducklake; INSTALL postgres; INSTALL httpfs;" in product.refusal("sql", "FROM t")
    assert not list(product.home.rglob("*.duckdb_extension")) and not product.data.exists()


def test_a_hub_without_the_extensions_counts_and_tells_doctor(product):
    configure(product)
    with product.serving() as hub:
        assert hub.post(samples.export(samples.stream_span("a", 100, 10))).status == 200
        eventually(lambda: "INSTALL ducklake" in hub.log)
        findings = product.attempt("doctor", "--format", "json").stdout
    assert "INSTALL ducklake" in findings and "SECRET" not in findings + hub.log
    assert product.json("report", "--lake", "")["total"]["total_tokens"] == 110
    assert product.json("explain", samples.long_id("a"))["call"]["input_tokens"] == 100


def test_without_a_lake_none_of_its_code_is_imported(product):
    command = [sys.executable, "-P", "-X", "importtime", "-m", "buddyledger", "report"]
    done = subprocess.run(command, env=product.env, capture_output=True, text=True, check=True)
    assert "buddyledger.app.writer.access" in done.stderr
    assert ".lake" not in done.stderr
