"""Invented work in Claude Code and Codex, beside that of `demo`."""

import random
import uuid
from datetime import UTC, datetime, timedelta

from support import demo, samples


def steps(chance, at):
    """Each call's time, and its cached, new and output tokens."""
    cached, new = 0, chance.randint(14_000, 22_000)
    for _ in range(chance.randint(6, 24)):
        at += timedelta(seconds=chance.randint(10, 90))
        yield at.isoformat(), cached, new, chance.randint(150, 3_200)
        cached, new = cached + new, chance.randint(1_200, 9_000)


def claude_code(home, session, folder, calls, branch="main", model="claude-opus-4-5", **terms):
    """`terms` add to each call's usage, as `speed="fast"` does."""
    lines = []
    for at, cached, new, output_tokens in calls:
        usage = {"input_tokens": 4, "output_tokens": output_tokens}
        usage |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": new}
        message = {"id": f"msg_{samples.long_id(at)}", "model": model, "usage": usage | terms}
        line = {"type": "assistant", "sessionId": session, "timestamp": at, "cwd": folder}
        line["gitBranch"] = branch
        lines.append(line | {"message": message | {"stop_reason": "end_turn"}})
    samples.write_transcript(home, lines, session, ".claude")


def codex(home, session, folder, calls):
    events = [(calls[0][0], "session_meta", {"id": session, "cwd": folder})]
    events.append((calls[0][0], "turn_context", {"model": "gpt-5"}))
    for at, cached, new, output_tokens in calls:
        usage = {"input_tokens": cached + new, "cached_input_tokens": cached}
        usage |= {"output_tokens": output_tokens, "total_tokens": cached + new + output_tokens}
        record = {"response_id": f"resp_{samples.long_id(at)}", "usage": usage}
        events.append((at, "token_usage_record", record))
    lines = [{"timestamp": at, "type": kind, "payload": payload} for at, kind, payload in events]
    samples.write(home / f".codex/sessions/rollout-{session}.jsonl", samples.json_lines(lines))


def write_home(home, days):
    chance, now = random.Random(7), datetime.now(UTC)
    for ago in range(1, days):
        day = (now - timedelta(ago)).replace(hour=0, minute=0)
        for write in chance.choices([claude_code, codex], [3, 2], k=2 * (day.weekday() < 5)):
            session = str(uuid.UUID(int=chance.getrandbits(128), version=4))
            calls = list(steps(chance, day + timedelta(hours=chance.uniform(1, 11))))
            write(home, session, f"/home/dev-01/{chance.choice(list(demo.PROJECTS))}", calls)


def codex_windows(home, *windows):
    """Each window is its minutes, the percent used, and the minutes until it resets."""
    now = datetime.now(UTC)
    limits = {
        name: {"window_minutes": minutes, "used_percent": used}
        | {"resets_at": int(now.timestamp()) + 60 * left}
        for name, (minutes, used, left) in zip(("primary", "secondary"), windows, strict=False)
    }
    told = {"type": "token_count", "info": None, "rate_limits": limits}
    lines = [
        {"timestamp": now.isoformat(), "type": kind, "payload": payload}
        for kind, payload in (("session_meta", {"id": "windows"}), ("event_msg", told))
    ]
    samples.write(home / ".codex/sessions/rollout-windows.jsonl", samples.json_lines(lines))
