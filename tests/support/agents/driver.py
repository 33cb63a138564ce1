"""Runs one real client, set up by `setup`, against a live sidecar, and prints what was billed.

Start it with `run_isolated`. It takes a scratch folder, the client's name, and http or grpc.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from support.agents.model import ModelServer
from support.isolation import bring_up_loopback, installed
from support.product import CANARY, Product


class Session:
    """A client's surroundings: a throwaway home, a project, and variables built from nothing."""

    def __init__(self, product, server):
        self.server, self.home, self.project = server, product.home, product.root / "demo-app"
        self.notes, scratch = self.project / "notes.txt", product.root / "tmp"
        self.project.mkdir()
        scratch.mkdir()
        self.notes.write_text(CANARY)
        self.packages = installed() / "node_modules"
        self.env = {"PATH": f"{installed() / 'node' / 'bin'}:/usr/bin:/bin"}
        self.env |= {"HOME": str(self.home), "TMPDIR": str(scratch)}
        # What is meant for the vendor ends at the model server.
        self.env |= {"HTTPS_PROXY": server.url, "NO_PROXY": "127.0.0.1,localhost"}

    def write(self, name, text):
        (self.home / name).parent.mkdir(exist_ok=True)
        (self.home / name).write_text(text)

    def run(self, *command, **scripts):
        """One process, and whatever it starts. Returns its output."""
        self.server.scripts.update(scripts)
        process = subprocess.Popen(
            command,
            env=self.env,
            cwd=self.project,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            output, _ = process.communicate(timeout=240)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == 0, output
        assert not any(self.server.scripts.values()), "the client ended before its script"
        return output


def main(root, name, transport):
    bring_up_loopback()
    agent = import_module(f"support.agents.{name.replace('-', '_')}")
    product, server = Product(Path(root)), ModelServer(agent.Model)
    session = Session(product, server)
    # Nothing else listens in this namespace, so gRPC can have the port that `setup` expects.
    with product.serving(grpc_port=4317):
        agent.prepare(session, "http://127.0.0.1:4317" if transport == "grpc" else None)
        product.run("setup", "--yes", name)
        agent.play(session)
        findings = json.loads(product.attempt("doctor", "--format", "json").stdout)
    print(json.dumps({"billed": [call._asdict() for call in server.billed], "findings": findings}))


if __name__ == "__main__":
    main(*sys.argv[1:])
