"""Large homes: one recorded step, again and again with fresh ids, times, counts and tool output."""

import json
import random
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from synthetic import DAYS, MODELS

from buddyledger.model.fields import DAY_MS

Json = dict[str, Any]
_CALLS_A_TURN = 8
_TOOL_OUTPUT = "  17→  const 名称 = rows[\"id\"] ?? 'a\\\\b'; // the first that is set\n" * 4500


class Call(NamedTuple):
    session: str
    turn: str
    folder: str
    model: str
    at: int
    request_id: str
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    reasoning_tokens: int
    tool_output: str


class Sample(NamedTuple):
    """A recorded step's lines, and how to make them another call's."""

    folder: str
    models: tuple[str, ...]
    lines: list[Json]
    refill: Callable[[Json, Call], None]
    trace: Sequence[Json] = ()  # The events of a recorded trace file, if each turn gets one.

    def text_of(self, call: Call, rng: random.Random) -> bytes:
        texts = []
        for line in self.lines:
            self.refill(line, call)
            line |= {name: _fresh_id(rng) for name in line.keys() & ("id", "uuid")}
            texts.append(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n")
        return "".join(texts).encode()


def codebuddy(recordings: Path) -> Sample:
    """Transcripts, and the trace file that the client writes for every turn."""
    home = recordings / "recordings-2.191.1/recordings/2.191.1-default/tools/home/.codebuddy"
    return codebuddy_transcripts(recordings)._replace(trace=_lines(home, "traces"))


def codebuddy_transcripts(recordings: Path) -> Sample:
    lines = _lines(recordings / "recordings/recordings/2.163.0-agentlens/retry/home/.codebuddy")
    step = [line for line in lines if line.get("providerData", {}).get("stepSeq") == 1]
    return Sample(".codebuddy", MODELS, step, _refill_codebuddy)


def claude_code(recordings: Path) -> Sample:
    """A reply that thinks, says something and reads a file, and that file's content."""
    lines = _lines(recordings / "claude-code/2.1.358/tools/home/.claude")
    replies = [line for line in lines if line["type"] == "assistant"]
    results = [line for line in lines if "toolUseResult" in line]
    models = ("claude-sonnet-4-5-20250929", "claude-haiku-4-5-20251001", "claude-opus-4-5-20251101")
    return Sample(".claude", models, replies[:3] + results[:1], _refill_claude_code)


def _lines(root: Path, folder: str = "projects") -> list[Json]:
    (path,) = root.glob(f"{folder}/*/*.jsonl")
    return list(map(json.loads, path.read_bytes().splitlines()))


def write_home(home: Path, sample: Sample, megabytes: int, *, one_file: bool = False) -> Json:
    """Write this many megabytes of transcripts, and return the true totals."""
    rng, totals, written = random.Random(0), Counter[str](), 0
    while written < megabytes * 10**6:
        at = int(time.time() * 1000) - rng.randint(1, DAYS) * DAY_MS
        path, calls = _session(home, sample, rng, at, rng.randint(5, 200))
        path = path.parent.with_name("all") / "all.jsonl" if one_file else path
        written += _append(home, path, sample, calls, rng, totals)
    return dict(totals)


def add_call(home: Path, sample: Sample, rng: random.Random, totals: Json) -> Json:
    """One more call, made just now. Returns the new totals."""
    after = Counter(totals)
    path, calls = _session(home, sample, rng, int(time.time() * 1000) - 60_000, 1)
    _append(home, path, sample, calls, rng, after)
    return dict(after)


def _session(
    home: Path, sample: Sample, rng: random.Random, at: int, length: int
) -> tuple[Path, list[Call]]:
    session, project, model = _fresh_id(rng), f"app-{rng.randrange(12)}", rng.choice(sample.models)
    calls = []
    for number in range(length):
        turn = calls[-1].turn if number % _CALLS_A_TURN else f"{rng.getrandbits(128):032x}"
        at += rng.randint(2000, 40_000)
        totals = rng.randint(8000, 60_000), rng.randint(100, 2000)
        parts = (rng.randint(1, total // 2) for total in totals)
        text = tool_output(rng)
        request_id = f"{rng.getrandbits(128):032x}"
        calls.append(
            Call(
                session, turn, f"/home/dev/{project}", model, at, request_id, *totals, *parts, text
            )
        )
    return home / sample.folder / "projects" / project / f"{session}.jsonl", calls


def tool_output(rng: random.Random) -> str:
    return _TOOL_OUTPUT[: int(rng.lognormvariate(7.5, 1.3))]


def _append(
    home: Path,
    path: Path,
    sample: Sample,
    calls: list[Call],
    rng: random.Random,
    totals: Counter[str],
) -> int:
    for name in ("input_tokens", "output_tokens", "cache_read_tokens"):
        totals[name] += sum(getattr(call, name) for call in calls)
    totals["calls"] += len(calls)
    for start in range(0, len(calls), _CALLS_A_TURN) if sample.trace else ():
        _write_trace(home / sample.folder, sample.trace, calls[start : start + _CALLS_A_TURN])
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        return sum(file.write(sample.text_of(call, rng)) for call in calls)


def _write_trace(root: Path, recorded: Sequence[Json], calls: list[Call]) -> None:
    """One turn's trace file. Each call repeats the recorded spans up to the first tool's end."""
    first, *events, last = recorded
    kinds = [(event["type"], event["span"]["type"]) for event in events]
    step = events[: kinds.index(("span_end", "function")) + 1]
    lines = [first, *(_span_event(event, call) for call in calls for event in step), last]
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    session, name = calls[0].session, f"trace_{calls[0].turn}"
    text = text.replace(first["trace"]["traceId"], name)
    path = root / "traces" / str(int(session[:4], 16)) / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace(first["trace"]["agent"]["sessionId"], session), encoding="utf-8")


def _span_event(event: Json, call: Call) -> Json:
    span = event["span"] | {"startedAt": _iso(call.at - 1500), "endedAt": _iso(call.at - 20)}
    for name in ("spanId", "parentId"):
        span[name] = span[name] and f"span_{call.request_id[:16]}{span[name][-8:]}"
    if (event["type"], span["type"]) == ("span_end", "generation"):
        totals = call.input_tokens, call.output_tokens, call.input_tokens + call.output_tokens
        usage = dict(
            zip(("prompt_tokens", "completion_tokens", "total_tokens"), totals, strict=True)
        )
        reply = json.loads(span["toolOutput"])[0] | {"model": call.model, "usage": usage}
        span |= {"model": call.model, "inputTokens": totals[0], "outputTokens": totals[1]}
        span["toolOutput"] = json.dumps([reply])
    return event | {"span": span}


def _iso(at: int) -> str:
    moment = datetime.fromtimestamp(at / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _fresh_id(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128)))


def _refill_codebuddy(line: Json, call: Call) -> None:
    line |= {"timestamp": call.at, "sessionId": call.session, "cwd": call.folder}
    data = line["providerData"]
    data |= {"messageId": call.request_id, "model": call.model, "requestModelId": call.model}
    data["conversationRequestId"] = call.turn
    if "toolResult" in data:
        line["output"]["text"] = data["toolResult"]["content"] = call.tool_output
    if raw := data.get("rawUsage"):
        totals = call.input_tokens, call.output_tokens, call.input_tokens + call.output_tokens
        read = call.cache_read_tokens
        raw |= zip(("prompt_tokens", "completion_tokens", "total_tokens"), totals, strict=True)
        raw |= {"prompt_cache_hit_tokens": read, "prompt_cache_miss_tokens": totals[0] - read}
        raw["prompt_tokens_details"]["cached_tokens"] = read
        raw["completion_tokens_details"]["reasoning_tokens"] = call.reasoning_tokens
        raw["completion_thinking_tokens"] = call.reasoning_tokens
        data["usage"] |= zip(("inputTokens", "outputTokens", "totalTokens"), totals, strict=True)
        data["usage"]["inputTokensDetails"] = [raw["prompt_tokens_details"]]
        data["usage"]["outputTokensDetails"] = [raw["completion_tokens_details"]]
        brief = dict(zip(("input_tokens", "output_tokens", "total_tokens"), totals, strict=True))
        line["message"]["usage"] = brief | {"cache_read_input_tokens": read}


def _refill_claude_code(line: Json, call: Call) -> None:
    line |= {"timestamp": _iso(call.at), "sessionId": call.session}
    line["cwd"], message = call.folder, line["message"]
    if line["type"] == "user":
        message["content"][0]["content"] = call.tool_output
        line["toolUseResult"]["file"]["content"] = call.tool_output
        return
    line |= {"requestId": f"req_01{call.request_id[:22]}", "requestedModel": call.model}
    line["requestRef"] = str(uuid.UUID(call.request_id))
    message |= {"id": f"msg_01{call.request_id[10:]}", "model": call.model}
    uncached = call.input_tokens - call.cache_read_tokens
    written = uncached // 2
    message["usage"]["cache_creation"]["ephemeral_5m_input_tokens"] = written
    message["usage"] |= {
        "input_tokens": uncached - written,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": call.cache_read_tokens,
        "output_tokens": call.output_tokens,
    }
