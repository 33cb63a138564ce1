"""Whose call a line describes: the rollout's own thread's, or that of one it was forked from."""

import re

import msgspec

from buddyledger.clients.codex.lines import Payload, member
from buddyledger.sdk import EARLIEST_MS, LATEST_MS, Purpose, read_branch, read_label

_UUID_7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_UUID_LENGTH = 36
_PURPOSES: dict[str | None, Purpose] = {
    "compact": "compaction",
    "memory_consolidation": "background",
}


class Thread(msgspec.Struct, omit_defaults=True):
    id: str
    session: str  # The root thread.
    purpose: Purpose = "main"
    agent: str | None = None
    host_app: str | None = None
    provider: str | None = None
    branch: str | None = None  # As it was when the thread began. No later line states one.
    tier: str | None = None


def read_thread(meta: Payload, file_name: str) -> Thread:
    """The thread of a `session_meta` line. Without an id there, the file's name ends with it."""
    own = read_label(meta.id) or file_name.partition(".jsonl")[0][-_UUID_LENGTH:]
    subagent = member(meta.source, "subagent")
    spawn = member(subagent, "thread_spawn")
    # Older clients name no root, so the parent is the nearest that is known.
    roots = meta.session_id, meta.parent_thread_id, member(spawn, "parent_thread_id")
    kind = read_label(subagent) or read_label(member(subagent, "other"))
    return Thread(
        own,
        next(filter(None, map(read_label, roots)), own),
        _PURPOSES.get(kind, "subagent") if subagent else "main",
        kind or read_label(member(spawn, "agent_role")),
        read_label(meta.originator),
        read_label(meta.model_provider),
        read_branch(member(meta.git, "branch")),
    )


def created_at(thread_or_turn: str | None) -> int | None:
    """The time in an id that is a version 7 UUID. A copied line keeps its ids, but not its time."""
    if found := _UUID_7.fullmatch(thread_or_turn or ""):
        time = int(found[1] + found[2], 16)
        return time if EARLIEST_MS <= time < LATEST_MS else None
    return None


def owner_of(turn_id: str | None, lineage: list[Thread]) -> Thread:
    """The newest thread that existed when the turn began. The lineage has the newest first."""
    began = created_at(turn_id)
    if began is None:
        return lineage[0]
    return next((t for t in lineage if (created_at(t.id) or 0) <= began), lineage[-1])
