"""Reads the ledger from Python. The names here are public (docs/python.md).

Each method runs the command in a child process. Its figures are therefore the terminal's, and the
caller's process gets neither the store's lock nor the reading processes of a first scan.
"""

import json
import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

__all__ = ["Ledger", "LedgerError"]


class LedgerError(Exception):
    """The command refused or failed. The message is the one that the terminal would show."""


class Ledger:
    """The ledger that the settings name. Keywords override settings, as the options do."""

    def __init__(self, **settings: object) -> None:
        self._settings = _options(settings)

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
        given = _options({"range": range, **options})
        given += [f"--by={name}" for name in _each(by)] + [f"--where={term}" for term in terms]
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
        command = [sys.executable, "-P", "-m", "buddyledger", *self._settings, *arguments]
        done = subprocess.run(command, input=given, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise LedgerError(done.stderr.strip())
        if done.stderr.strip():
            warnings.warn(done.stderr.strip(), stacklevel=3)
        return done.stdout


def _options(values: Mapping[str, object]) -> list[str]:
    """None and False leave an option out, and True gives it as a flag."""
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in values.items()
        if value is not None and value is not False
    ]


def _each(values: str | Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str) else values
