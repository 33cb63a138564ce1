"""A seeded, invented home that looks like a few months of real work, for tests and screenshots.

To look at it: `python -m support.demo FOLDER` from `tests/`, which prints how to serve it.
"""

import json
import random
import sys
import uuid
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple

from support import samples
from support.product import Product

HOUR_MS = 3_600_000


class Model(NamedTuple):
    name: str
    weight: int
    tokens_per_second: int
    credits_per_million: float
    writes_cache: bool = False


MODELS = [
    Model("claude-sonnet-4-5", 28, 62, 42.0, writes_cache=True),
    Model("glm-5", 26, 74, 11.0),
    Model("kimi-k2.5", 20, 55, 8.0),
    Model("gpt-5", 14, 81, 24.0),
    Model("gemini-2.5-pro", 9, 96, 22.0),
    Model("team-coder-32b", 3, 38, 0.0),  # Self-hosted: no list price and no credits.
]
PROJECTS = {"checkout-api": 30, "订单中台": 24, "web-console": 18, "data-pipeline": 13}
PROJECTS |= {"mobile-app": 9, "infra": 6}
# Each tool with the largest result that it is chosen for.
TOOLS = {"Edit": 2_500, "Glob": 3_000, "Grep": 4_500, "Bash": 7_500, "Read": 11_000}


def fill(product, days=150, *more_exports):
    """Write the home and read it into the product's store."""
    export = write_home(product.home, days)
    product.run("scan")
    product.run("import", export, *more_exports)


def write_home(home, days=150, seed=7):
    """The clients' files for the days up to now. Returns the saved OTLP export of their spans."""
    chance, now = random.Random(seed), datetime.now(UTC)
    exports = []
    for ago in range(days - 1, -1, -1):
        day = datetime.combine(now.date() - timedelta(ago), time(), UTC)
        usual = (0.7 if day.weekday() > 4 else 4.5) * (1.25 - 0.8 * ago / days)
        for _ in range(round(usual * chance.uniform(0.45, 1.5))):
            start = int(day.timestamp() * 1000 + chance.uniform(1, 11) * HOUR_MS)
            session = _Session(chance, start, int(now.timestamp() * 1000))
            session.work()
            exports += session.write(home)
    return samples.write(home / "otlp.jsonl", samples.json_lines(exports))


class _Session:
    def __init__(self, chance, start, end):
        # Its own generator, so that where the clock cuts one session off changes no other.
        self._chance = chance = random.Random(chance.random())
        self._at, self._end = start - samples.START, end - samples.START
        self._id = str(uuid.UUID(int=chance.getrandbits(128), version=4))
        (self._model,) = chance.choices(MODELS, [model.weight for model in MODELS])
        (self._project,) = chance.choices(list(PROJECTS), list(PROJECTS.values()))
        self._product = "workbuddy" if chance.random() < 0.15 else "codebuddy"
        self._exporting, self._tracing = chance.random() < 0.8, chance.random() < 0.3
        self._lines, self._spans, self._generations = [], [], []
        self._turn, self._tool = 0, None

    def work(self):
        chance = self._chance
        cached, context = 0, chance.randint(14_000, 22_000)
        for _ in range(chance.randint(6, 34)):
            added, ends_turn = chance.randint(1_200, 11_000), chance.random() < 0.2
            self._tool = None if ends_turn else next(t for t, n in TOOLS.items() if added <= n)
            self._call(context, cached)
            cached = context if chance.random() < 0.97 else 0
            context += added
            self._turn += ends_turn
            if ends_turn and chance.random() < 0.4:
                cached, self._at = 0, self._at + chance.randint(6, 25) * 60_000
            if chance.random() < 0.07:
                self._subagent()
            if context > 125_000:
                self._call(context, cached, agent="compact")
                cached, context = 0, chance.randint(22_000, 30_000)

    def _subagent(self):
        cached, context = 0, self._chance.randint(7_000, 10_000)
        for _ in range(self._chance.randint(2, 5)):
            self._call(context, cached, agent="Explore")
            cached, context = context, context + self._chance.randint(2_000, 9_000)

    def _call(self, input_tokens, cached, agent="cli"):
        chance, model = self._chance, self._model
        name = f"{self._id} {self._at}"
        output_tokens = (
            chance.randint(2_500, 5_000) if agent == "compact" else chance.randint(150, 3_200)
        )
        wait = chance.randint(450, 1_400) + input_tokens // 150
        took = wait + int(
            output_tokens * 1000 / (model.tokens_per_second * chance.uniform(0.8, 1.2))
        )
        at, self._at = self._at, self._at + took + chance.randint(1_500, 50_000)
        if at + took > self._end:
            return
        values = {"model.id": model.name, "agent.name": agent, "first_token_ms": wait}
        values["codebuddy.session_id"] = self._id
        if self._exporting and chance.random() < 0.006:
            values["stream.status"] = "error"
            self._spans.append(samples.stream_span(name, values=values, at=at, took=wait + 900))
            return
        self._lines.append(self._line(name, input_tokens, cached, output_tokens, at + took, agent))
        if self._exporting:
            seen = output_tokens - 1 if chance.random() < 0.002 else output_tokens
            self._spans.append(
                samples.stream_span(name, input_tokens, seen, values=values, at=at, took=took)
            )
        if self._tracing:
            key = samples.long_id(name)
            self._generations.append(
                samples.generation(key, input_tokens, output_tokens, at=at, took=took)
            )

    def _line(self, name, input_tokens, cached, output_tokens, at, agent):
        chance, model = self._chance, self._model
        written = (
            int((input_tokens - cached) * chance.uniform(0.6, 0.9)) if model.writes_cache else 0
        )
        thought = int(output_tokens * chance.uniform(0.15, 0.6))
        usage = {
            "prompt_cache_hit_tokens": cached,
            "prompt_cache_write_tokens": written,
            "prompt_tokens_details": {"audio_tokens": 0},
            "completion_tokens_details": {"reasoning_tokens": thought, "audio_tokens": 0},
        }
        if model.credits_per_million:
            weighed = input_tokens - 0.9 * cached + 4 * output_tokens
            usage["credit"] = round(weighed * model.credits_per_million / 1e6, 2)
        data = {"agent": agent, "isSubAgent": agent == "Explore"}
        data["conversationRequestId"] = samples.long_id(f"{self._id} turn {self._turn}")
        place = {"sessionId": self._id, "cwd": f"/home/dev-01/{self._project}"}
        line = samples.line(
            name,
            input_tokens,
            output_tokens,
            at=at,
            model=model.name,
            usage=usage,
            data=data,
            **place,
        )
        return line | {"name": self._tool} if self._tool and agent == "cli" else line

    def write(self, home):
        root = f".{self._product}"
        samples.write_transcript(home, self._lines, self._id, root)
        if self._generations:
            samples.write_trace(home, self._generations, f"trace_{self._id}", root)
        resource = {"userId": "dev-01", "workspacePath": f"/home/dev-01/{self._project}"}
        return [samples.export(*self._spans, resource=resource)] if self._spans else []


if __name__ == "__main__":
    demo = Product(Path(sys.argv[1]).resolve())
    fill(demo)
    names = ("HOME", "USERPROFILE", "BUDDYLEDGER_DATA_DIR", "BUDDYLEDGER_CONFIG")
    print("Run `buddyledger serve` with these variables:")
    print(json.dumps({name: demo.env[name] for name in names}, indent=2))
