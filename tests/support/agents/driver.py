"""Runs one real client, set up by `setup`, against a live sidecar, and prints what was billed.

Start it with `run_isolated`. It takes a scratch folder, the client's name, and a scenario: http,
grpc or life.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from support import systemd
from support.agents.model import ModelServer
from support.isolation import bring_up_loopback, installed
from support.product import CANARY, Product, eventually


class Session:
    """A client's surroundings: a throwaway home, a project, and variables built from nothing."""

    def __init__(self, product, server):
        self.server, self.home, self.project = server, product.home, product.root / "demo-app"
        self._product = product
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
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def take_variables(self, name):
        """Start the client as the shell's function of its name, which `env` defines, would."""
        shell = f"{self._product.run('env', name, '--shell', 'bash')}\n{name}"
        stand_in = self._product.root / "bin" / name  # There `doctor` finds it too.
        stand_in.write_text("#!/bin/sh\nexec /usr/bin/env\n")
        stand_in.chmod(0o755)
        printed = subprocess.check_output(
            ["/bin/bash", "-c", shell], env={"PATH": f"{stand_in.parent}:/usr/bin"}, text=True
        )
        variables = (row.split("=", 1) for row in printed.splitlines())
        self.env |= {name: value for name, value in variables if name.startswith("OTEL_")}

    def wait_for_spans(self):
        """Until the ledger has a span for each call that was billed."""
        exported = "SELECT call_id FROM calls WHERE 'span' IN sources"
        eventually(lambda: len(self._product.rows(exported)) >= len(self.server.billed))

    @contextmanager
    def start(self, *command, stderr=subprocess.PIPE):
        """One process. It and whatever it starts are killed after the block."""
        process = subprocess.Popen(
            command,
            env=self.env,
            cwd=self.project,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def run(self, *command, **scripts):
        """Returns the process's output and its standard error."""
        self.server.scripts.update(scripts)
        with self.start(*command) as process:
            output, errors = process.communicate(timeout=240)
        assert process.returncode == 0, output + errors
        assert not any(self.server.scripts.values()), "the client ended before its script"
        return output, errors


def with_the_service(product, session, agent, name):
    with systemd.stand_in(product.root / "bin", product.home):
        product.run("setup", "--yes", name)
        agent.play(session)
        findings = json.loads(product.attempt("doctor", "--format", "json").stdout)
    log = (product.home / "service.log").read_text()
    assert "Traceback" not in log and CANARY not in log, log
    return {"billed": [call._asdict() for call in session.server.billed], "findings": findings}


def through_the_services_life(product, session, agent, name):
    """The client's standard error: with the service declined, running, stopped, and removed."""
    errors = []
    product.attempt("setup", name, stdin=b"n\n")
    errors.append(agent.greet(session))
    with systemd.stand_in(product.root / "bin", product.home):
        product.run("setup", "--yes", name)
        product.run("token", "create", "--user", "a-colleague")
        errors.append(agent.greet(session))
    errors.append(agent.greet(session))
    product.run("service", "uninstall", stdin=b"y\n")
    errors.append(agent.greet(session))
    return {"errors": errors}


def main(root, name, scenario):
    bring_up_loopback()
    agent = import_module(f"support.agents.{name.replace('-', '_')}")
    product = Product(Path(root))
    session = Session(product, ModelServer(agent.Model))
    agent.prepare(session, "http://127.0.0.1:4317" if scenario == "grpc" else None)
    # The stand-in is all of PATH, and in this namespace the service can have the usual ports.
    product.env["PATH"] = str(product.root / "bin")
    product.env |= {name: value for name, value in session.env.items() if "_SYSTEM_" in name}
    play = through_the_services_life if scenario == "life" else with_the_service
    print(json.dumps(play(product, session, agent, name)))


if __name__ == "__main__":
    main(*sys.argv[1:])
