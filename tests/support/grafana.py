"""Runs the dashboards' queries as Grafana and its DuckDB plugin (0.4.5) would.

    with Grafana(published) as grafana:
        frames = grafana.show("usage", model=["hy3"])
        frames["Totals"][0]["Tokens"]

The queries run in a child process, on the DuckDB in the folder `$GRAFANA_DUCKDB` (`.ci/tools`
puts the plugin's version there), else on the installed one.
"""

import json
import os
import pickle
import queue
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import parse_qsl

import duckdb
import pytest
import yaml

FOLDER = Path(__file__).parents[2] / "deploy" / "grafana"
DASHBOARDS = {
    path.stem: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(FOLDER.glob("dashboards/*.json"))
}
PLUGIN_DUCKDB = "1.5.4"
ALWAYS = datetime(2020, 1, 1, tzinfo=UTC), datetime(2040, 1, 1, tzinfo=UTC)
# The plugin turns other types into text, or fails on them.
COLUMN_TYPES = {"DOUBLE", "BIGINT", "VARCHAR", "TIMESTAMP", "BOOLEAN"}
TIME_SERIES = 0
RECONNECT = "reconnect"
_VARIABLE = re.compile(r"\$\{(\w+)(?::sqlstring)?\}|\$(\w+)")


class QueryFailed(Exception):
    pass


def tool(variable):
    """Where `.ci/tools` put something. Without it a test is skipped, but in CI it fails."""
    if not os.environ.get(variable):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"${variable} is not set: run `source .ci/tools`")
    return os.environ[variable]


def datasource():
    text = (FOLDER / "provisioning" / "datasources" / "buddyledger.yaml").read_text()
    (source,) = yaml.safe_load(text)["datasources"]
    return source


def database_file():
    return datasource()["jsonData"]["path"].partition("?")[0]


def sqlstring(values):
    """Grafana's format of that name, with its backslash that means nothing to DuckDB."""
    return ",".join("'" + str(v).replace("'", "''").replace('"', '\\"') + "'" for v in values)


def expand(sql, variables, period=ALWAYS, interval=timedelta(days=1)):
    """Variables first, in the browser, and then macros, in the plugin."""
    start, end = period
    built_in = {
        "__from": start.timestamp(),
        "__to": end.timestamp(),
        "__interval_ms": interval.total_seconds(),
    }
    # The plugin has these quoted too, since `sqlstring` is its default format.
    known = {name: sqlstring([round(value * 1000)]) for name, value in built_in.items()} | variables
    sql = _VARIABLE.sub(lambda found: known.get(found[1] or found[2], found[0]), sql)
    # Some versions of the plugin's base class undo every doubled quote.
    sql = sql.replace("''", "'")
    first, last = (f"{bound.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" for bound in period)
    return re.sub(r"\$__timeFilter\((.*?)\)", rf"\1 >= '{first}' AND \1 <= '{last}'", sql)


class Grafana:
    """The provisioned data source, with a link in place of the mount of the published files."""

    def __init__(self, published):
        self._folder, source = tempfile.TemporaryDirectory(), datasource()["jsonData"]
        file = shutil.copy(FOLDER / "views.duckdb", self._folder.name)
        Path(f"{file}.tmp").symlink_to(published)
        # Grafana 12.4 gives a plugin none of the host's variables.
        env = {"PYTHONPATH": os.environ.get("GRAFANA_DUCKDB", "")}
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._ask((source["path"].replace(database_file(), file), source["maxOpenConns"]))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._folder:
            self._process.communicate(timeout=60)

    def check_health(self):
        """What any viewer can ask for."""
        self._ask(RECONNECT)

    def query(self, sql):
        ((_, rows),) = self._run([sql])
        return rows

    def options(self, dashboard, period=ALWAYS):
        """For each variable, its options' values by their text."""
        variables = DASHBOARDS[dashboard]["templating"]["list"]
        results = self._run([expand(variable["query"], {}, period) for variable in variables])
        return {
            variable["name"]: {row["__text"]: row["__value"] for row in rows}
            for variable, (_, rows) in zip(variables, results, strict=True)
        }

    def show(self, dashboard, period=ALWAYS, interval=timedelta(days=1), **picked):
        """Each panel's rows by its title. A variable is at "All" unless options are picked."""
        offered, board = self.options(dashboard, period), DASHBOARDS[dashboard]
        variables = {v["name"]: v["allValue"] for v in board["templating"]["list"]}
        for name, texts in picked.items():
            variables[name] = sqlstring(offered[name][text] for text in texts)
        targets = {panel["title"]: panel["targets"][0] for panel in board["panels"]}
        queries = [expand(t["rawSql"], variables, period, interval) for t in targets.values()]
        frames = {}
        for (title, target), (types, rows) in zip(targets.items(), self._run(queries), strict=True):
            if target["format"] == TIME_SERIES:
                _check_time_series(title, types, rows)
            frames[title] = rows
        return frames

    def _run(self, queries):
        results = []
        for types, rows in self._ask(queries):
            assert set(types.values()) <= COLUMN_TYPES, types
            results.append((types, [dict(zip(types, row, strict=True)) for row in rows]))
        return results

    def _ask(self, message):
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()
        error, answer = pickle.load(self._process.stdout)
        if error:
            raise QueryFailed(error)
        return answer


def _check_time_series(title, types, rows):
    """What the plugin needs to make series of rows: times in order, labels, and numbers."""
    time, *others = types
    labels = [name for name in others if types[name] == "VARCHAR"]
    assert types[time] == "TIMESTAMP" and types[others[-1]] == "DOUBLE", title
    keys = [tuple(row[name] for name in (time, *labels)) for row in rows]
    assert all(None not in key for key in keys) and len(set(keys)) == len(keys), title
    assert [key[0] for key in keys] == sorted(key[0] for key in keys), title


class _Pool:
    """The plugin's side. Viewers share its connections, and panels load at once."""

    def __init__(self, path, size):
        self._path, self._size, self._threads = path, size, ThreadPoolExecutor(size)
        database = self._open()
        for name in ("home", "extension", "secret"):  # As it does where GF_PATHS_DATA is set.
            database.execute(f"SET {name}_directory = '{Path(path).parent / name}'")

    def _open(self):
        file, _, options = self._path.partition("?")
        config = dict(parse_qsl(options))
        database, self._idle = duckdb.connect(file, config=config), queue.Queue()
        for connection in (*(database.cursor() for _ in range(self._size - 1)), database):
            self._idle.put(connection)
        return database

    def reconnect(self):
        # Other panels may outlast a failed one, and closing the database closes theirs.
        for connection in [self._idle.get() for _ in range(self._size)]:
            connection.close()
        self._open()

    def run(self, queries):
        return list(self._threads.map(self._run_one, queries))

    def _run_one(self, sql):
        connection = self._idle.get()
        try:
            result = connection.execute(sql)
            return {column[0]: str(column[1]) for column in result.description}, result.fetchall()
        finally:
            self._idle.put(connection)


def _serve():
    pool = None
    while sys.stdin.buffer.peek(1):
        message = pickle.load(sys.stdin.buffer)
        try:
            if pool is None:
                pool, reply = _Pool(*message), (None, None)
            elif message == RECONNECT:
                reply = None, pool.reconnect()
            else:
                reply = None, pool.run(message)
        except duckdb.Error as error:
            reply = str(error), None
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
