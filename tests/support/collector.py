"""The real OpenTelemetry Collector that `.ci/collector` builds, on the files that we ship."""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.product import CANARY, Server, eventually, free_port
from support.restrictions import need

DEPLOY = Path(__file__).parents[2] / "deploy" / "collector"
PROGRAM = Path(__file__).parents[2] / "build" / "otelcol" / "otelcol"
TEAM_TOKEN = "the-teams-own"


class Collector(Server):
    """The files are unchanged but for their addresses. `more` is a configuration of the test's."""

    def __init__(self, folder, sidecar_port=None, *, files=("config",), more=None, tls=None, **env):
        need(PROGRAM.exists(), "run .ci/collector first")
        super().__init__(folder / "collector.log", free_port(), free_port(), tls)
        ports = {"4317": self.grpc_port, "4318": self.http_port}
        ports["14318"] = sidecar_port or free_port()
        texts = [(DEPLOY / f"{name}.yaml").read_text() for name in files]
        self.home = folder / "collector"
        self.home.mkdir(parents=True)
        self._command, self._env = [PROGRAM], {"HOME": str(self.home)} | env
        for number, text in enumerate([*texts, json.dumps(more or {})]):
            moved = re.sub(
                r"(?:127\.0\.0\.1|0\.0\.0\.0):(\d+)",
                lambda found: f"127.0.0.1:{ports.get(found[1], found[1])}",
                text,
            )
            (folder / f"collector-{number}.yaml").write_text(moved)
            self._command += ["--config", folder / f"collector-{number}.yaml"]

    @classmethod
    def for_team(cls, folder, hub_url, relay_token, certificate, **env):
        """The hub and the Collector have the same certificate."""
        env |= {"TLS_CERT": certificate.cert, "TLS_KEY": certificate.key, "HUB_CA": certificate.ca}
        env |= {"HUB_ENDPOINT": hub_url, "RELAY_TOKEN": relay_token, "TEAM_TOKEN": TEAM_TOKEN}
        return cls(folder, files=("config", "team"), tls=certificate.trust, **env)

    def start(self):
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(self._command, env=self._env, stdout=log, stderr=log)

    def is_up(self):
        assert self.process.poll() is None, self.log
        return "Everything is ready" in self.log

    @contextmanager
    def running(self):
        self.start()
        try:
            eventually(self.is_up)
            yield self
        finally:
            self.stop()
        assert CANARY not in self.log and "Permanent error" not in self.log, self.log

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.home.rglob("*") if path.is_file())
