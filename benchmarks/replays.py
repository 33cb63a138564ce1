"""Large homes of the other clients: a recorded run with tools, replayed as turns of long sessions.

Each replay has fresh ids, later times, other counts and real-sized tool output.
"""

import json
import random
import re
import shutil
import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from corpus import tool_output
from synthetic import DAYS

from buddyledger.model.fields import DAY_MS
from support import recordings as recorded

RUNS = {
    "codex": "0.177.4",
    "gemini-cli": "0.72.0",
    "qwen-code": "0.24.4",
    "opencode": "1.19.5",
    "copilot": "1.0.102",
}
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}|(?<=_)[^\W_]{26}")
_TIME = re.compile(r"20\d\d-\d\d-\d\dT[\d:.]+Z")
_COUNT = re.compile(
    r"(?i).*token(s|_?count)|input|output|cached|thoughts|tool|total|read|write|reasoning"
)
_WITH_INPUT = re.compile(r"(?i)(input|prompt|total)(_?tokens|_?token_?count)?")
_RUNNING_TOTALS = ("total_token_usage", "thread_token_usage")
_RESULT = "CANARY-7f3a 你好"  # What the recorded tool read.
_TABLES = {"sessions", "assistant_usage_events", "session", "message", "part", "event"}
_OPENINGS = ("session_meta", "session.start")


class _Replay:
    """Rewrites the recorded values for one turn. `sessions` has the ids that stay for a session."""

    def __init__(
        self, rng: random.Random, sessions: dict[str, str], shift_ms: int, earlier: int
    ) -> None:
        self._rng, self._ids, self._shift_ms = rng, dict(sessions), shift_ms
        self._earlier, self._outputs = earlier, [tool_output(rng) for _ in range(3)]
        self.factor = rng.randint(1, 4)
        self.extra_input = 0
        self.first_totals: dict[str, int] = {}

    def __call__(self, value: Any, key: str = "", parent: str = "") -> Any:
        if isinstance(value, dict):
            return {self(name): self(item, name, key) for name, item in value.items()}
        if isinstance(value, list):
            return [self(item, key, parent) for item in value]
        if isinstance(value, str) and value.startswith('{"'):
            return _compact(self(json.loads(value)))
        if isinstance(value, str):
            value = _TIME.sub(self._later, _ID.sub(self._fresh, value))
            is_result = _RESULT in value and key not in ("input", "command")
            return self._rng.choice(self._outputs) if is_result else value
        if type(value) is int and value > 10**12:
            return value + self._shift_ms
        if type(value) is int and _COUNT.fullmatch(key):
            before = self._earlier * self.first_totals[key] if parent in _RUNNING_TOTALS else 0
            is_input = value and _WITH_INPUT.fullmatch(key)
            return before + value * self.factor + (self.extra_input if is_input else 0)
        return value

    def _fresh(self, found: re.Match[str]) -> str:
        if found[0] not in self._ids:
            self._ids[found[0]] = _like(found[0], self._rng)
        return self._ids[found[0]]

    def _later(self, found: re.Match[str]) -> str:
        at = datetime.fromisoformat(found[0]).timestamp() + self._shift_ms / 1000
        return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _like(known: str, rng: random.Random) -> str:
    digits = iter(f"{rng.getrandbits(4 * len(known)):0{len(known)}x}")
    return "".join(character if character == "-" else next(digits) for character in known)


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def write_home(home: Path, run: Path, megabytes: int) -> dict[str, int]:
    """Write this many megabytes, and return the true totals of the calls that files hold."""
    source, rng = run / "home", random.Random(0)
    shutil.copytree(source, home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.jsonl"))
    logs = {
        path.relative_to(source).as_posix(): list(map(json.loads, path.read_bytes().splitlines()))
        for path in sorted(source.rglob("*.jsonl"))
    }
    database = next(home.rglob("*.db"), None)
    billed = [call for call in recorded.billed([run]) if "files" in call["held"]]
    totals: Counter[str] = Counter()
    with closing(sqlite3.connect(database or ":memory:")) as db, db:
        tables = _take_rows(db)
        text = _compact(
            [list(logs), tables.get("session") or tables.get("sessions"), *logs.values()]
        )
        sessions = {found for found in _ID.findall(text) if _is_session(found, text)}
        began_ms = _first_time(text)
        written = 0
        while written < megabytes * 10**6:
            ids = {known: _like(known, rng) for known in sorted(sessions)}
            shift_ms = int(time.time() * 1000) - rng.randint(1, DAYS) * DAY_MS - began_ms
            earlier = 0
            for turn in range(rng.randint(2, 60)):
                replay = _Replay(rng, ids, shift_ms + turn * 90_000 + rng.randrange(999), earlier)
                # Records may pair by their counts, so these must not repeat more than real ones do.
                replay.extra_input = 0 if _RUNNING_TOTALS[0] in text else rng.randrange(50_000)
                totals["input_tokens"] += replay.extra_input * len(billed)
                written += _append(home, logs, replay, turn) + _insert(db, tables, replay, turn)
                earlier += replay.factor
                totals["calls"] += len(billed)
                for name in ("input_tokens", "output_tokens"):
                    totals[name] += replay.factor * sum(call[name] for call in billed)
    return dict(totals)


def _is_session(found: str, text: str) -> bool:
    named = rf'(?i)(session_?id":"|thread_id":"|ses_|\[\[?"){found}'
    return re.search(named, text) is not None


def _first_time(text: str) -> int:
    if found := _TIME.search(text):
        return int(datetime.fromisoformat(found[0]).timestamp() * 1000)
    return int(re.findall(r"\b1\d{12}\b", text)[0])


def _append(home: Path, logs: dict[str, list[Any]], replay: _Replay, turn: int) -> int:
    written = 0
    for name, lines in logs.items():
        for line in lines:
            replay.first_totals = (line.get("payload", {}).get("info") or {}).get(
                _RUNNING_TOTALS[0], replay.first_totals
            )
        opening = 1 if lines[0].get("type") in _OPENINGS or "projectHash" in lines[0] else 0
        session = replay(lines[0].get("sessionId", ""))[:8]
        path = home / re.sub(r"(?<=-)[0-9a-f]{8}(?=\.jsonl)", session, replay(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            for line in lines[opening if turn else 0 :]:
                written += file.write(f"{_compact(replay(line))}\n".encode())
    return written


def _take_rows(db: sqlite3.Connection) -> dict[str, list[dict[str, Any]]]:
    """Empty the tables that a run fills, and return what they held."""
    db.row_factory = sqlite3.Row
    names = {name for (name,) in db.execute("SELECT name FROM sqlite_master")} & _TABLES
    tables = {name: list(map(dict, db.execute(f"SELECT * FROM {name}"))) for name in sorted(names)}
    for name in names:
        db.execute(f"DELETE FROM {name}")
    return tables


def _insert(
    db: sqlite3.Connection, tables: dict[str, list[dict[str, Any]]], replay: _Replay, turn: int
) -> int:
    written = 0
    for name, rows in tables.items():
        for row in map(replay, rows):
            row["id"] = None if isinstance(row["id"], int) else row["id"]
            for counter in row.keys() & {"seq", "turn_index"}:
                row[counter] += turn * (1000 if counter == "seq" else 1)
            marks = ", ".join("?" * len(row))
            db.execute(f"INSERT OR IGNORE INTO {name} VALUES ({marks})", list(row.values()))
            written += sum(len(str(value)) for value in row.values())
    return written
