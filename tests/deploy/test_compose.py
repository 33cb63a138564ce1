"""The Compose files and the image. No container runs: the sidecar gets their settings instead."""

import json
import os
import re
import ssl
import stat
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import trustme
import yaml

from buddyledger.app.config.loading import load
from buddyledger.app.config.locations import PREFIX
from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar.gate import Gate
from buddyledger.app.sidecar.lake import locate
from buddyledger.exporter.lake.connection import EXTENSIONS
from buddyledger.model.errors import UserError
from buddyledger.receiver.service import Peer
from support import samples
from support.grafana import FOLDER, database_file, datasource, tool
from support.hub import token_for
from support.product import eventually, free_port

DEPLOY = FOLDER.parent
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
VARIABLES = {"GRAFANA_PASSWORD": "chosen", "LOCAL_UID": "1234", "TLS_CERT": "/c", "TLS_KEY": "/k"}
VARIABLES |= {"LAKE": "postgresql://hub@db.example.com/usage", "LAKE_DATA": "s3://usage/lakes"}
VARIABLES |= {"LAKE_S3_ENDPOINT": "https://s3.example.com", "LAKE_S3_KEY_ID": "SECRET-id"}
VARIABLES |= {"LAKE_PASSWORD": "SECRET-password", "LAKE_S3_SECRET": "SECRET-key"}


@pytest.fixture
def compose(product):
    def config(*overlays, variables=VARIABLES):
        command = [tool("DOCKER_COMPOSE"), "--env-file", os.devnull]
        for name in ("compose", *(f"compose.{overlay}" for overlay in overlays)):
            command += ["-f", DEPLOY / f"{name}.yaml"]
        command += ["config", "--format", "json"]
        env = variables | {"HOME": str(product.home)}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return config


@pytest.fixture
def services(compose):
    def resolved(*overlays):
        done = compose(*overlays)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)["services"]

    return resolved


def mounts(service):
    return {volume["target"]: volume for volume in service["volumes"]}


def addresses(service):
    return {port["target"]: port.get("host_ip") for port in service.get("ports", [])}


def is_healthy(product, port, path="/readyz"):
    env = product.env | {"BUDDYLEDGER_HTTP_PORT": str(port)}
    command = [sys.executable, DEPLOY / "probe.py", path]
    return subprocess.run(command, env=env, capture_output=True).returncode == 0


def test_ports_are_on_loopback_unless_there_is_tls(services):
    hub, local, team = services(), services("local"), services("tls")
    assert addresses(hub["buddyledger"]) == {4317: "127.0.0.1", 4318: "127.0.0.1"}
    assert addresses(local["buddyledger"]) == {}
    assert local["buddyledger"]["environment"]["BUDDYLEDGER_HOST"] == "127.0.0.1"
    assert addresses(team["buddyledger"]) == {4317: None, 4318: None}
    assert all(addresses(s["grafana"]) == {3000: "127.0.0.1"} for s in (hub, local, team))


def test_a_hub_on_loopback_ports_may_start_and_one_on_the_network_needs_tls(services, product):
    def gate(*overlays):
        environment = services(*overlays)["buddyledger"]["environment"]
        flags = {name.removeprefix(PREFIX).lower(): text for name, text in environment.items()}
        flags = {name: text for name, text in flags.items() if not name.startswith("tls_")}
        return Gate(load(flags | {"config": str(product.config), "data_dir": str(product.data)}))

    token = token_for(product, "dev-01")
    assert gate().admit(f"Bearer {token}", Peer()).user == "dev-01"
    with pytest.raises(UserError, match="clear text"):
        gate("tls")


@pytest.mark.parametrize("variables", [{}, {"GRAFANA_PASSWORD": ""}])
def test_grafana_has_no_default_password(compose, variables):
    done = compose(variables=variables)
    assert done.returncode != 0 and "GRAFANA_PASSWORD" in done.stderr


def test_grafana_gets_the_pinned_plugin_and_only_the_published_files(services):
    sidecar, grafana = services()["buddyledger"], services()["grafana"]
    plugin, version, url = grafana["environment"]["GF_PLUGINS_PREINSTALL_SYNC"].split("@")
    assert plugin == datasource()["type"] and url.endswith(f"/v{version}/{plugin}-{version}.zip")
    assert grafana["environment"]["GF_PLUGINS_ALLOW_LOADING_UNSIGNED_PLUGINS"] == plugin
    assert re.fullmatch(r"grafana/grafana:\d+\.\d+\.\d+-ubuntu", grafana["image"])

    its_own = {volume["source"] for volume in sidecar["volumes"]}
    (shared,) = (volume for volume in grafana["volumes"] if volume["source"] in its_own)
    assert shared["source"] == mounts(sidecar)["/data/published"]["source"] and shared["read_only"]
    assert shared["target"] == f"{database_file()}.tmp"
    views = mounts(grafana)[database_file()]
    assert Path(views["source"]) == FOLDER / "views.duckdb" and views["read_only"]
    assert grafana["group_add"] == re.findall(r"^USER \d+:(\d+)$", DOCKERFILE, re.M)

    provisioned = Path(mounts(grafana)["/etc/grafana/provisioning/dashboards"]["source"])
    (provider,) = yaml.safe_load((provisioned / "buddyledger.yaml").read_text())["providers"]
    assert Path(mounts(grafana)[provider["options"]["path"]]["source"]) == FOLDER / "dashboards"


def test_with_a_lake_grafana_gets_its_mirror_and_no_key(services):
    found = services("lake")
    hub, mirror, grafana = found["buddyledger"], found["mirror"], found["grafana"]
    shared = mounts(grafana)[f"{database_file()}.tmp"]
    assert (
        shared["source"] == mounts(mirror)[mirror["command"][1]]["source"] and shared["read_only"]
    )
    assert re.search(rf"install -d -o 10001 .* {mirror['command'][1]}\b", DOCKERFILE)
    assert "SECRET" not in str(grafana)
    for service in (hub, mirror):
        assert service["build"]["args"] == {"LAKE": "true"}
        own = {n.removeprefix(PREFIX).lower(): v for n, v in service["environment"].items()}
        assert locate(Settings(**{n: v for n, v in own.items() if n.startswith("lake")})).password
    assert re.findall(r"INSTALL (\w+)", DOCKERFILE) == list(EXTENSIONS)


def test_a_hub_needs_a_token_and_shares_only_its_published_files(services, product):
    environment = services("tls")["buddyledger"]["environment"]
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(tls)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(product.root / "cert")
    certificate.private_key_pem.write_to_path(product.root / "key")
    product.env |= {n: v.replace("/run/secrets", str(product.root)) for n, v in environment.items()}
    published = product.data / "published"
    published.mkdir(parents=True)
    published.chmod(int(re.search(r"-m (\d+) /data /data/published", DOCKERFILE)[1], 8))

    assert "token create" in product.refusal("serve")
    token = product.run("token", "create", "--user", "dev-01").strip()
    with product.serving(tls=tls) as sidecar:
        # Grafana starts on this, and its data source needs a manifest.
        assert is_healthy(product, sidecar.http_port) and (published / "manifest.json").exists()
        assert not is_healthy(product, sidecar.http_port, "/")
        export = samples.export(samples.stream_span("one", 90, 10))
        assert [sidecar.post(export, token=t).status for t in (None, token)] == [401, 200]
    assert {stat.S_IMODE(path.stat().st_mode) for path in published.iterdir()} == {0o640}
    assert not is_healthy(product, free_port())


def test_a_developers_spans_join_the_calls_in_the_mounted_folders(services, product):
    service = services("local")["buddyledger"]
    assert service["user"] == "1234:10001"
    samples.write_transcript(product.home, [samples.line("one", 90, 10)])
    samples.write_trace(product.home, [samples.generation("one", 90, 10)])
    inside = product.root / "container"
    binds = [volume for volume in service["volumes"] if volume["type"] == "bind"]
    assert [Path(bind["source"]).name for bind in binds] == ["projects", "traces"]
    for bind in binds:
        assert bind["read_only"] and not bind["bind"]["create_host_path"]
        target = inside / bind["target"].lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        os.rename(bind["source"], target)
    home = inside / re.search(r"\bHOME=/(\S+)", DOCKERFILE)[1]
    product.env |= service["environment"] | {"HOME": str(home)}
    with product.serving() as sidecar:
        assert sidecar.post(samples.export(samples.stream_span("one", 90, 10))).status == 200
        eventually(lambda: product.rows("SELECT count(*) FROM observations") == [(3,)])
    assert product.rows("SELECT total_tokens, claimed_tokens FROM calls") == [(100, 300)]


def test_the_dockerfile_passes_a_linter_and_ends_as_a_user():
    command = [tool("DOCKERFILE_UTILS"), "lint", DEPLOY / "Dockerfile"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    # Kubernetes can tell only of a number that it is not root.
    assert int(re.findall(r"^USER (\d+)", DOCKERFILE, re.M)[-1]) > 0


def test_the_build_context_holds_every_package():
    settings = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())
    project, packages = settings["project"], settings["tool"]["setuptools"]["packages"]
    needed = {package.split(".")[1] for package in packages if "." in package}
    needed |= {"pyproject.toml", project["readme"], *project["license-files"], "*.py", "py.typed"}
    needed |= set(re.findall(r"^COPY --chmod=\d+ (\S+)", DOCKERFILE, re.M))
    lines = (DEPLOY.parent / ".dockerignore").read_text().splitlines()
    assert "*" in lines and {line[1:] for line in lines if line.startswith("!")} == needed
