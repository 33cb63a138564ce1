"""PostgreSQL and SeaweedFS on loopback, and products that use them. `.ci/lake` installs both."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from buddyledger.app.config.settings import Settings
from buddyledger.app.sidecar.lake import locate
from buddyledger.exporter.lake.connection import attached
from buddyledger.exporter.lake.reader import open_lake
from buddyledger.exporter.lake.rounds import Outcome, RoundRequest, run
from buddyledger.exporter.lake.schema import schema_of
from buddyledger.store.machine import machine_id
from support import samples
from support.product import Product, eventually, free_port

DEPLOY = Path(__file__).parents[2] / "deploy" / "lake"
SERVERS = Path(__file__).parents[2] / "build" / "lake" / "servers"
OLDER_DUCKDB = SERVERS.with_name("duckdb-1.4.4")
# With the characters that need quoting in SQL, in a URL and in a libpq connection string.
PASSWORD = "pg-SECRET '\\ @/:$x"
KEY_ID, SECRET_KEY = "WRITERKEYID7", "s3-SECRET-writer"
READER_KEY_ID, READER_SECRET_KEY = "READERKEYID7", "s3-SECRET-reader"
BUCKET = "usage"


class Postgres:
    def __init__(self, folder):
        self.port, self._folder, self._bin = free_port(), folder, SERVERS / "bin"
        self._as = {}
        folder.mkdir()
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root, and another user may not reach the checkout.
            unneeded = shutil.ignore_patterns("weed", "include", "*.a")
            shutil.copytree(SERVERS, folder / "programs", symlinks=True, ignore=unneeded)
            shutil.chown(folder, "nobody")
            self._bin, self._as = folder / "programs" / "bin", {"user": "nobody"}
        self._run("initdb", "-D", "data", "-U", "admin", "-E", "UTF8", "--no-sync", "--no-locale")
        (folder / "data" / "pg_hba.conf").write_text(
            "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        self.start()
        quoted = PASSWORD.replace("'", "''")
        self.psql((DEPLOY / "catalog.sql").read_text())
        for role in ("hub", "reader"):
            self.psql(f"ALTER ROLE {role} PASSWORD '{quoted}'")

    def _run(self, program, *args, stdin=""):
        command, place = [self._bin / program, *args], {"cwd": self._folder, **self._as}
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, **place)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def psql(self, script):
        address = ("-h", "127.0.0.1", "-p", str(self.port), "-U", "admin", "-d", "postgres")
        return self._run("psql", "-XAt", "-v", "ON_ERROR_STOP=1", *address, stdin=script)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        """As in a crash: no connection is closed in order, and the next start recovers."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class Seaweed:
    def __init__(self, folder):
        folder.mkdir()
        keys = {
            "hub": (KEY_ID, SECRET_KEY, ["Read", "Write", "List"]),
            "reader": (READER_KEY_ID, READER_SECRET_KEY, ["Read"]),
        }
        identities = [
            {"name": name, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": may}
            for name, (key, secret, may) in keys.items()
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        servers = ("master", "volume", "filer", "s3")
        ports = {f"{s}.port{kind}": free_port() for s in servers for kind in ("", ".grpc")}
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self._filer = f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}"
        flags = ports | {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.ip.bind": "127.0.0.1"}
        flags |= {"master.telemetry": "false", "s3.port.iceberg": 0, "s3.config": "s3.json"}
        flags |= {"master.volumeSizeLimitMB": 512, "volume.max": 64, "volume.minFreeSpace": "0"}
        flags |= {"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock", "dir": "."}
        command = [SERVERS / "bin" / "weed", "server", "-s3"]
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [*command, *(f"-{name}={value}" for name, value in flags.items())],
                cwd=folder,
                env={"HOME": str(folder)},
                stdout=log,
                stderr=log,
            )

    def wait(self):
        eventually(lambda: _status(f"{self._filer}/", "POST") in (201, 409))
        eventually(lambda: _status(self.endpoint, "GET") == 403)

    def files(self, folder):
        """The size of each object under a folder of the bucket."""
        request = urllib.request.Request(
            f"{self._filer}/{folder}/?limit=100000", headers={"Accept": "application/json"}
        )
        with _DIRECT.open(request) as reply:
            entries = json.load(reply)["Entries"] or []
        found = {}
        for entry in entries:
            path = entry["FullPath"].removeprefix(f"/buckets/{BUCKET}/")
            found |= self.files(path) if entry["Mode"] >> 31 else {path: entry["FileSize"]}
        return found


_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _status(url, method):
    try:
        with _DIRECT.open(urllib.request.Request(url, method=method)) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


_INSTALL = """
import duckdb, importlib.util, pathlib
for name in ("ducklake", "postgres_scanner", "httpfs"):
    package = pathlib.Path(importlib.util.find_spec(f"duckdb_extension_{name}").origin).parent
    (file,) = package.rglob(f"v{duckdb.__version__}/{name}.duckdb_extension")
    duckdb.execute(f"INSTALL '{file}'")
"""


def install_extensions(home):
    """DuckDB's signed builds, from their packages in place of its download site."""
    for path in ("", str(OLDER_DUCKDB)):
        env = {"HOME": str(home), "PYTHONPATH": path}
        subprocess.run([sys.executable, "-P", "-c", _INSTALL], env=env, check=True)


def scanned(hub, *lines):
    samples.write_transcript(hub.home, lines)
    hub.run("scan")
    return hub


class Servers(NamedTuple):
    postgres: Postgres
    seaweed: Seaweed
    home: Path  # Its .duckdb holds the extensions.


@contextmanager
def running_servers():
    # Not pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="buddyledger-lake-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        seaweed = Seaweed(folder / "seaweed")
        try:
            (folder / "home").mkdir()
            install_extensions(folder / "home")
            postgres = Postgres(folder / "postgres")
            try:
                seaweed.wait()
                yield Servers(postgres, seaweed, folder / "home")
            finally:
                postgres.stop()
        finally:
            seaweed.process.kill()
            seaweed.process.wait()


class Lake:
    """An empty lake: a copy of the database that deploy/lake/catalog.sql makes."""

    def __init__(self, servers, folder):
        self.servers, self._folder = servers, folder
        self.database = f"lake_{secrets.token_hex(4)}"
        servers.postgres.psql(f"CREATE DATABASE {self.database} OWNER hub TEMPLATE buddyledger")

    def settings(self, role="hub"):
        keys = (KEY_ID, SECRET_KEY) if role == "hub" else (READER_KEY_ID, READER_SECRET_KEY)
        return {
            "lake": f"postgresql://{role}@127.0.0.1:{self.servers.postgres.port}/{self.database}",
            "lake_password": PASSWORD,
            "lake_data": f"s3://{BUCKET}/lakes",
            "lake_s3_endpoint": self.servers.seaweed.endpoint,
            "lake_s3_key_id": keys[0],
            "lake_s3_secret": keys[1],
            "lake_interval": 0.2,
        }

    def product(self, name, role="hub", **changed):
        product = Product(self._folder / name)
        (product.home / ".duckdb").symlink_to(self.servers.home / ".duckdb")
        for setting, value in (self.settings(role) | changed).items():
            product.env[f"BUDDYLEDGER_{setting.upper()}"] = str(value)
        return product

    def location(self, role="hub"):
        return locate(Settings(**self.settings(role)))

    def round_request(self, hub, attributes=("team",)):
        published = str(hub.data / "published")
        return RoundRequest(
            self.location(), published, machine_id(hub.data), attributes, upkeep=False
        )

    def publish(self, hub):
        """One round, in this process, of what a product has published locally."""
        assert run(self.round_request(hub)) == Outcome(complete=True)

    def rows(self, query):
        with open_lake(self.location("reader")) as db:
            return db.execute(query).fetchall()

    @contextmanager
    def writing(self, hub):
        with attached(self.location(), writing=True) as db:
            yield db.execute(f"USE lake.{schema_of(machine_id(hub.data))}")

    def files(self):
        return self.servers.seaweed.files(f"lakes/{self.database}")
