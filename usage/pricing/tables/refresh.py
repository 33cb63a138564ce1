"""Brings additions.jsonl up to date from the price file in litellm's wheel.

Run `python usage/pricing/tables/refresh.py [WHEEL]`. Without a wheel, pip downloads the newest,
which is not installed. A price that has changed applies from today, and its old rows stay for the
calls before.
"""

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Row = dict[str, Any]
TABLE = Path(__file__).with_name("additions.jsonl")
_PRICE_FILE = "litellm/model_prices_and_context_window_backup.json"
# Qwen and Hunyuan at their makers' international prices, and two more that CodeBuddy offers.
_WANTED = re.compile(r"dashscope/qw[^/]+|tencent/(hy|hunyuan|kimi-k2\.8)[^/]*|zai/glm-5v-turbo")
# Each price with litellm's keys for it. A cache hit is taken as implicit, where there are both.
_KEYS = {
    "input": ["input_cost_per_token"],
    "cache_read": ["cache_read_input_token_cost", "explicit_cache_read_input_token_cost"],
    "cache_write": ["cache_creation_input_token_cost"],
    "cache_write_1h": ["cache_creation_input_token_cost_above_1hr"],
    "output": ["output_cost_per_token"],
    "reasoning": ["output_cost_per_reasoning_token"],
}
# Alibaba's rule for an implicit hit, which litellm leaves out for many models:
# https://www.alibabacloud.com/help/en/model-studio/context-cache
_QWEN_HIT_SHARE = 0.2


def refreshed(old: list[Row], listed: dict[str, Row], via: str, today: str) -> list[Row]:
    rows = list(old)
    for key, entry in listed.items():
        if not (_WANTED.fullmatch(key) and entry.get("mode") == "chat"):
            continue
        model, prices = key.partition("/")[2], _prices(key, entry)
        own = [row for row in old if row["model"] == model]
        latest = [row for row in own if row.get("since") == own[-1].get("since")]
        if prices and prices != [_figures(row) for row in latest]:
            name = {"model": model} | ({"since": today} if own else {})
            origin = {"source": entry["source"], "via": via, "checked": today}
            rows += [name | price | origin for price in prices]
    return sorted(rows, key=lambda row: row["model"])


def _prices(key: str, entry: Row) -> list[Row]:
    """USD per million tokens, for each context tier."""
    prices = []
    for tier in entry.get("tiered_pricing") or [entry]:
        above = int(tier.get("range", [0])[0])
        price: Row = {"above_input": above} if above else {}
        for name, keys in _KEYS.items():
            if cost := next(filter(None, map(tier.get, keys)), None):
                price[name] = round(cost * 1e6, 6)
        if not {"input", "output"} <= price.keys():
            return []
        if key.startswith("dashscope/"):
            price.setdefault("cache_read", round(price["input"] * _QWEN_HIT_SHARE, 6))
        prices.append(price)
    return prices


def _figures(row: Row) -> Row:
    return {name: row[name] for name in ("above_input", *_KEYS) if name in row}


def _download(folder: str) -> Path:
    options = ["--quiet", "--no-deps", "--only-binary", ":all:", "--dest", folder]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, "litellm"], check=True)
    return next(Path(folder).glob("*.whl"))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        wheel = Path(sys.argv[1]) if sys.argv[1:] else _download(folder)
        with zipfile.ZipFile(wheel) as archive:
            listed = json.loads(archive.read(_PRICE_FILE))
    old = [json.loads(line) for line in TABLE.read_bytes().splitlines()]
    via, today = " ".join(wheel.name.split("-")[:2]), datetime.now(UTC).date().isoformat()
    rows = refreshed(old, listed, via, today)
    TABLE.write_bytes("".join(f"{json.dumps(row)}\n" for row in rows).encode())
    print(f"{len(rows) - len(old)} new rows from {via}.")


if __name__ == "__main__":
    main()
