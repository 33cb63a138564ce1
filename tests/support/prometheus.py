"""The real Prometheus on loopback, with the configuration and rules that deploy/ ships."""

import http.client
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import yaml
from prometheus_client.parser import text_string_to_metric_families

from support.product import eventually, free_port
from support.restrictions import need

SHIPPED = Path(__file__).parents[2] / "deploy" / "prometheus"


def program(name):
    path = shutil.which(name, path=os.environ.get("PROMETHEUS_BIN"))
    need(path, f"{name} is missing. `source .ci/prometheus` installs it")
    return path


def promtool(*arguments, stdin=b""):
    command = [program("promtool"), *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, env={})
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def series(text, name):
    """The labels and value of each of one metric's series in a scrape."""
    samples = (s for f in text_string_to_metric_families(text.decode()) for s in f.samples)
    return [(s.labels, s.value) for s in samples if s.name == f"buddyledger_{name}"]


def summed(samples, label):
    sums = {}
    for labels, value in samples:
        key = labels.get(label, "")
        sums[key] = sums.get(key, 0) + value
    return sums


class Prometheus:
    def __init__(self, port):
        self._port = port

    def query(self, expression):
        """Nothing while it starts."""
        link = http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)
        try:
            link.request("GET", f"/api/v1/query?{urlencode({'query': expression})}")
            response = link.getresponse()
            body = response.read()
        except ConnectionError:
            return []
        finally:
            link.close()
        assert response.status in (200, 503), body
        rows = json.loads(body)["data"]["result"] if response.status == 200 else []
        return [(row["metric"], float(row["value"][1])) for row in rows]

    def firing(self, alert):
        return [labels for labels, _ in self.query(_FIRING % alert)]


_FIRING = 'ALERTS{alertname="Buddyledger%s", alertstate="firing"}'


@contextmanager
def scraping(folder, sidecar, token, ca=None):
    folder.mkdir()
    config = yaml.safe_load((SHIPPED / "prometheus.yml").read_text(encoding="utf-8"))
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{sidecar.http_port}"]}]
    job |= {"tls_config": {"ca_file": str(ca)}} if ca else {"scheme": "http"}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config), encoding="utf-8")
    (folder / job["authorization"]["credentials_file"]).write_text(token, encoding="utf-8")
    shutil.copy(SHIPPED / "alerts.yml", folder)
    port, log = free_port(), folder / "prometheus.log"
    flags = [f"--web.listen-address=127.0.0.1:{port}", f"--storage.tsdb.path={folder / 'data'}"]
    command = [program("prometheus"), f"--config.file={folder / 'prometheus.yml'}", *flags]
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, env={}, stdout=output, stderr=output)
    prometheus = Prometheus(port)

    def has_scraped():
        assert process.poll() is None, log.read_text(encoding="utf-8")
        return prometheus.query("up == 1")

    try:
        eventually(has_scraped)
        yield prometheus
    finally:
        process.kill()
        process.wait(60)
