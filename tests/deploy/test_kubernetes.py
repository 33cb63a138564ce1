"""The pod. No cluster runs: it is checked against the schemas, and its sidecar runs by itself."""

import shlex
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from buddyledger.app.config.settings import Settings
from support import samples
from support.product import Product

MANIFEST = Path(__file__).parents[2] / "deploy" / "kubernetes" / "pod.yaml"
POD, CLAIM = yaml.safe_load_all(MANIFEST.read_text())
(SIDECAR,), (CLIENT,) = POD["spec"]["initContainers"], POD["spec"]["containers"]


def environment(container):
    return {entry["name"]: entry.get("value") for entry in container["env"]}


@pytest.mark.parametrize("version", ["1.29", "1.37"])
def test_the_manifest_fits_the_schemas(version):
    for resource in (POD, CLAIM):
        assert kubernetes_validate.validate(resource, version, strict=True) == version
    volumes = {volume["name"]: volume for volume in POD["spec"]["volumes"]}
    assert {m["name"] for c in (SIDECAR, CLIENT) for m in c["volumeMounts"]} == volumes.keys()
    assert volumes["ledger"]["persistentVolumeClaim"]["claimName"] == CLAIM["metadata"]["name"]


def test_the_client_has_the_variables_of_the_env_command(product):
    script = product.run("env", "--shell", "bash", "--plain", "--http-port", Settings().http_port)
    lines = map(shlex.split, script.splitlines())
    printed = dict(words[1].split("=", 1) for words in lines if words[0] == "export")
    folder = {"CODEBUDDY_CONFIG_DIR": environment(SIDECAR)["CODEBUDDY_CONFIG_DIR"]}
    assert environment(CLIENT) == printed | folder


def test_the_sidecar_hands_the_clients_last_call_to_the_hub(product, tmp_path):
    hub = Product(tmp_path / "hub")
    token = hub.run("token", "create", "--user", "dev-01").strip()
    settings = environment(SIDECAR)
    seen = {m["mountPath"] for m in SIDECAR["volumeMounts"] if m.get("readOnly")}
    assert seen == {f"{settings['CODEBUDDY_CONFIG_DIR']}/{name}" for name in ("projects", "traces")}
    with hub.serving() as remote:
        here = {
            "CODEBUDDY_CONFIG_DIR": str(tmp_path / "volume"),
            "BUDDYLEDGER_FORWARD": remote.url,
            "BUDDYLEDGER_FORWARD_TOKEN": token,
        }
        assert here.keys() == settings.keys()
        product.env |= here
        with product.serving() as sidecar:
            assert sidecar.post(samples.export(samples.stream_span("last", 90, 10))).status == 200
            line = samples.line("last", 90, 10, usage={"credit": 2})
            samples.write_transcript(tmp_path, [line], root="volume")
    assert hub.rows("SELECT user_id, total_tokens, credits FROM calls") == [("dev-01", 100, 2)]
    assert not hub.leaks()
