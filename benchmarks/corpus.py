"""A large CodeBuddy home: one recorded step, again and again with fresh ids, times and counts."""

import json
import random
import time
from collections import Counter
from pathlib import Path
from typing import Any

from synthetic import DAYS, MODELS

from buddyledger.usage.fields import DAY_MS

Json = dict[str, Any]
_TOOL_OUTPUT = "  17→  const 名称 = rows[\"id\"] ?? 'a\\\\b'; // the first that is set\n" * 4500


def write_home(home: Path, recording: Path, megabytes: int, *, one_file: bool = False) -> Json:
    """Returns the true totals."""
    (sample,) = recording.glob("home/.codebuddy/projects/*/*.jsonl")
    lines = map(json.loads, sample.read_bytes().splitlines())
    step = [line for line in lines if line.get("providerData", {}).get("stepSeq") == 1]
    rng, totals, written = random.Random(0), Counter[str](), 0
    while written < megabytes * 10**6:
        session, project = f"{rng.getrandbits(128):032x}", f"app-{rng.randrange(12)}"
        name = "all/all" if one_file else f"{project}/{session}"
        path = home / ".codebuddy" / "projects" / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        at, model = int(time.time() * 1000) - rng.randint(1, DAYS) * DAY_MS, rng.choice(MODELS)
        with path.open("ab") as file:
            for _ in range(rng.randint(5, 200)):
                at += rng.randint(2000, 40_000)
                labels = {"timestamp": at, "sessionId": session, "cwd": f"/home/dev/{project}"}
                totals += _refill(step, rng, labels, model)
                texts = (
                    json.dumps(line, ensure_ascii=False, separators=(",", ":")) for line in step
                )
                written += file.write("".join(f"{text}\n" for text in texts).encode())
    return dict(totals)


def _refill(step: list[Json], rng: random.Random, labels: Json, model: str) -> Counter[str]:
    given, made = rng.randint(8000, 60_000), rng.randint(100, 2000)
    read, thought = rng.randint(1, given // 2), rng.randint(1, made // 2)
    request_id = f"{rng.getrandbits(128):032x}"
    for line in step:
        line |= labels | {"id": f"{rng.getrandbits(128):032x}"}
        data = line["providerData"]
        data |= {"messageId": request_id, "model": model, "requestModelId": model}
        if "toolResult" in data:
            text = _TOOL_OUTPUT[: int(rng.lognormvariate(7.5, 1.3))]
            line["output"]["text"] = data["toolResult"]["content"] = text
        if raw := data.get("rawUsage"):
            raw |= {"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made}
            raw |= {"prompt_cache_hit_tokens": read, "prompt_cache_miss_tokens": given - read}
            raw["prompt_tokens_details"]["cached_tokens"] = read
            raw["completion_tokens_details"]["reasoning_tokens"] = thought
            raw["completion_thinking_tokens"] = thought
            data["usage"] |= {
                "inputTokens": given,
                "outputTokens": made,
                "totalTokens": given + made,
            }
            data["usage"]["inputTokensDetails"] = [raw["prompt_tokens_details"]]
            data["usage"]["outputTokensDetails"] = [raw["completion_tokens_details"]]
            brief = {"input_tokens": given, "output_tokens": made, "total_tokens": given + made}
            line["message"]["usage"] = brief | {"cache_read_input_tokens": read}
    return Counter(calls=1, input_tokens=given, output_tokens=made, cache_read_tokens=read)
