"""Reads the ledger from Python. The names here are public (docs/python.md).

Each method runs the command in a child process. Its figures are therefore the terminal's, and the
caller's process gets neither the store's lock nor the reading processes of a first scan.
"""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

__all__ = ["Ledger", "LedgerError"]


class LedgerError(Exception):
    """The command refused or failed. The message is the one that the terminal would show."""


class Ledger:
    """The ledger that the settings name. Keywords override settings, with values as in the file."""

    def __init__(self, **settings: object) -> None:
        self._flags: list[str] = []
        self._variables: dict[str, str] = {}
        for name, value in settings.items():
            if value is not None:
                self._override(name, value)

    def _override(self, name: str, value: object) -> None:
        from buddyledger.app.config.locations import PREFIX
        from buddyledger.app.config.settings import ABOUT, flag_of

        if name not in ABOUT:
            raise LedgerError(f"There is no setting {name!r}.")
        kind = ABOUT[name].kind
        # A secret has no flag, and `--user` is a report's filter.
        if kind == "secret" or name == "user":
            self._variables[PREFIX + name.upper()] = str(value)
        else:
            self._flags.append(f"{flag_of(name)}={_setting_text(kind, value)}")

    def report(
        self,
        range: object = None,
        *,
        by: str | Sequence[str] = (),
        where: Mapping[str, str | Sequence[str]] | None = None,
        **options: object,
    ) -> dict[str, Any]:
        """What `buddyledger report --json` prints. `options` are its other options, by name."""
        terms = [
            f"{name}={value}" for name, values in (where or {}).items() for value in _each(values)
        ]
        given = _options({"range": range, "by": by, "where": terms, **options})
        found: dict[str, Any] = json.loads(self._run("report", "--json", *given))
        return found

    def sql(self, query: str) -> list[dict[str, Any]]:
        """The rows of a read-only query. Unlike `report`, it does not read new files first."""
        rows: list[dict[str, Any]] = json.loads(self._run("sql", "--json", "-", given=query))
        return rows

    def scan(self) -> None:
        """Read what is new in the clients' files."""
        self._run("scan")

    def _run(self, *arguments: str, given: str = "") -> str:
        # -P keeps a folder named like a dependency in the working folder from being imported.
        command = [sys.executable, "-P", "-m", "buddyledger", *self._flags, *arguments]
        done = subprocess.run(
            command,
            input=given,
            env=os.environ | self._variables,
            capture_output=True,
            encoding="utf-8",
        )
        if done.returncode:
            raise LedgerError(done.stderr.strip())
        if done.stderr.strip():
            warnings.warn(done.stderr.strip(), stacklevel=3)
        return done.stdout


def _setting_text(kind: str, value: object) -> str:
    """A setting's value as its flag takes it. Text is taken as it is."""
    if kind == "toml" and not isinstance(value, str):
        import tomlkit

        holder = tomlkit.array()  # What an array holds is written inline.
        holder.append(value)
        return holder.as_string()[1:-1]
    return (os.pathsep if kind == "paths" else ",").join(map(str, _each(value)))


def _options(values: Mapping[str, object]) -> list[str]:
    """None and False leave an option out, True gives it as a flag, and a list repeats it."""
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, given in values.items()
        for value in _each(given)
        if value is not None and value is not False
    ]


def _each(values: object) -> Iterable[object]:
    return values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
