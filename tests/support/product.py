"""Runs the installed command in a throwaway home, as a user would."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

CANARY = "CANARY-7f3a"  # Marks text that must never be stored, logged or forwarded.
COMMAND = shutil.which("buddyledger", path=str(Path(sys.executable).parent))
# Below the ports that a system hands out, which another socket may get before a server binds them.
_PORTS, _PORTS_A_PROCESS = range(20_000, 32_000), 200


@cache
def _own_ports():
    """This process's ports in turn, and the UDP socket on the first that keeps others off them."""
    claim = socket.socket(type=socket.SOCK_DGRAM)
    for first in _PORTS[::_PORTS_A_PROCESS]:
        with suppress(OSError):
            claim.bind(("127.0.0.1", first))
            return cycle(range(first, first + _PORTS_A_PROCESS)), claim
    raise AssertionError("other processes have claimed every port")


def free_port():
    """A port that stays free, also while its server starts or is down."""
    ports, _ = _own_ports()
    for port in islice(ports, _PORTS_A_PROCESS):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("all of this process's ports are in use")


def eventually(condition, seconds=60):
    """Wait for a true result. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


class Server:
    """A process that takes OTLP on loopback."""

    def __init__(self, log, http_port, grpc_port, tls):
        self._log, self.http_port, self.grpc_port, self._tls = log, http_port, grpc_port, tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{http_port}"

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8")

    def request(self, method, path, body=None, headers=None):
        if self._tls:
            link = http.client.HTTPSConnection("127.0.0.1", self.http_port, context=self._tls)
        else:
            link = http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=60)
        try:
            link.request(method, path, body, headers or {})
            response = link.getresponse()
            return Reply(response.status, dict(response.getheaders()), response.read())
        finally:
            link.close()

    def post(self, export, headers=None, token=None):
        body = json.dumps(export).encode() if isinstance(export, dict) else export
        all_headers = {"Content-Type": "application/json"} | (headers or {})
        all_headers |= {"Authorization": f"Bearer {token}"} if token else {}
        return self.request("POST", "/v1/traces", body, all_headers)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait(60)


class Sidecar(Server):
    def __init__(self, product, *flags, http_port=None, grpc_port=None, tls=None, prefix=()):
        http_port = http_port or free_port()
        log = product.root / f"serve-{http_port}.log"
        super().__init__(log, http_port, grpc_port or free_port(), tls)
        ports = ["--http-port", str(self.http_port), "--grpc-port", str(self.grpc_port)]
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [*prefix, product.command, "serve", *ports, *map(str, flags)],
                env=product.env,
                cwd=product.root,
                stdout=log,
                stderr=log,
            )

    def is_up(self):
        assert self.process.poll() is None, self.log
        try:
            return self.request("GET", "/healthz").status == 200
        except OSError:
            return False


class Product:
    def __init__(self, root, command=COMMAND):
        self.command = command
        self.root, self.home, self.data = root, root / "home", root / "data"
        self.home.mkdir(parents=True, exist_ok=True)
        self.config = root / "config.toml"
        self.config.touch()
        kept = ("PATH", "SYSTEMROOT", "TMPDIR", "TEMP")
        self.env = {name: os.environ[name] for name in kept if name in os.environ}
        self.env |= {"HOME": str(self.home), "USERPROFILE": str(self.home), "TZ": "UTC"}
        self.env |= {"BUDDYLEDGER_DATA_DIR": str(self.data), "BUDDYLEDGER_CONFIG": str(self.config)}
        self.env |= {"PYTHONUTF8": "1", "LANGUAGE": "en"}

    def configure(self, toml):
        self.config.write_text(toml, encoding="utf-8")

    def attempt(self, *args, stdin=b"", prefix=()):
        """Run a command that may fail, but never with a traceback."""
        command = [*prefix, self.command, *map(str, args)]
        done = subprocess.run(
            command, env=self.env, cwd=self.root, input=stdin, capture_output=True, timeout=600
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def run(self, *args, stdin=b""):
        done = self.attempt(*args, stdin=stdin)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def refusal(self, *args):
        done = self.attempt(*args)
        assert done.returncode != 0, done.stdout
        return done.stderr

    def json(self, *args):
        return json.loads(self.run(*args, "--format", "json"))

    def sql(self, query):
        return self.json("sql", query)

    def rows(self, query):
        return [tuple(row.values()) for row in self.sql(query)]

    def start(self, *flags, **options):
        sidecar = Sidecar(self, *flags, **options)
        try:
            eventually(sidecar.is_up)
        except BaseException:
            sidecar.kill()
            raise
        return sidecar

    @contextmanager
    def serving(self, *flags, **options):
        sidecar = self.start(*flags, **options)
        try:
            yield sidecar
        finally:
            sidecar.stop()
        assert "Traceback" not in sidecar.log, sidecar.log
        assert CANARY not in sidecar.log

    def leaks(self):
        """Whether content reached a table or the bytes of any file in the data folder."""
        tables = ("calls", "observations", "diagnostics")
        rows = self.run("sql", " UNION ALL ".join(f"SELECT t::VARCHAR FROM {n} t" for n in tables))
        files = (path.read_bytes() for path in self.data.rglob("*") if path.is_file())
        return CANARY in rows or any(CANARY.encode() in content for content in files)
