"""Seeded, invented months of several clients, with their subscriptions' windows.

To look at them: `python -m support.several_clients FOLDER` from `tests/` fills FOLDER/data.
"""

import random
import sys
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from buddyledger.model.counts import Counts
from buddyledger.model.records import Batch
from buddyledger.model.windows import WindowReading
from buddyledger.usage.pricing.book import Price
from support.local import LocalLedger
from support.observations import observed
from support.samples import START

MINUTE_MS = 60_000
WEEK = 7 * 24 * 60


class Use(NamedTuple):
    product: str
    model: str
    weight: int
    usd_per_million: float
    credits_per_million: float | None = None


USES = [
    Use("claude-code", "claude-sonnet-4-5", 30, 3),
    Use("claude-code", "claude-opus-4-5", 10, 5),
    Use("codebuddy", "glm-5", 22, 1, 11),
    Use("codebuddy", "kimi-k2.5", 12, 0.6, 8),
    Use("codex", "gpt-5-codex", 20, 1.25),
]
PRICES = tuple(
    Price(model=use.model, input=(usd := use.usd_per_million), output=5 * usd, cache_read=usd / 10)
    for use in USES
)
PROJECTS = ["checkout-api", "订单中台", "web-console", "data-pipeline"]


def fill(local, now, days=60):
    chance, now_ms = random.Random(7), int(now.timestamp() * 1000)
    batch = Batch(windows=list(_windows(now_ms)))
    for ago in range(days):
        day = (now - timedelta(ago)).replace(hour=0, minute=0)
        for _ in range(chance.randint(0, 2) if day.weekday() > 4 else chance.randint(3, 7)):
            start_ms = int(day.timestamp() * 1000) + chance.randint(60, 600) * MINUTE_MS
            batch.observations += [o for o in _session(chance, start_ms) if o.observed_at < now_ms]
    local.pipeline.take(batch)
    local.pipeline.publish()


def _session(chance, start_ms):
    (use,) = chance.choices(USES, [use.weight for use in USES])
    session_id, project = str(uuid.UUID(int=chance.getrandbits(128))), chance.choice(PROJECTS)
    cached, context = 0, chance.randint(30_000, 90_000)
    for number in range(chance.randint(6, 14)):
        output = chance.randint(300, 4000)
        weighed = (context - 0.9 * cached + 4 * output) / 1e6
        yield observed(
            f"{session_id} {number}",
            at=start_ms - START + number * MINUTE_MS,
            counts=Counts(context, output, cached, 0),
            credits=use.credits_per_million and round(weighed * use.credits_per_million, 2),
            client=use.product,
            product=use.product,
            model=use.model,
            session_id=session_id,
            project=project,
        )
        cached, context = context, context + chance.randint(2000, 16_000)


def _windows(now_ms):
    for product, minutes, percent, resets_in in (
        ("claude-code", 300, 82, 110),
        ("claude-code", WEEK, 46, WEEK // 3),
        ("codex", WEEK, 31, WEEK // 2),
    ):
        resets_ms = now_ms + resets_in * MINUTE_MS
        yield WindowReading(None, minutes, float(percent), resets_ms, now_ms, product, product)


if __name__ == "__main__":
    ledger = LocalLedger(Path(sys.argv[1]).resolve())
    fill(ledger, datetime.now(UTC), days=150)
    ledger.close()
