"""A reply, which is the same object in the database and in the older JSON files."""

from typing import Any, NamedTuple

import msgspec

from buddyledger.clients.opencode.paths import NAME
from buddyledger.sdk import (
    INPUT,
    OUTPUT,
    READ,
    REASONING,
    TOTAL,
    WRITE,
    BadDetail,
    Dialect,
    InvalidRecord,
    Observation,
    Purpose,
    Reading,
    decode,
    file_time,
    key_of,
    read_label,
    read_time,
    read_workplace,
)

FORMAT_NAME = "message"
_NAMES = {"input": INPUT, "output": OUTPUT, "reasoning": REASONING, "total": TOTAL}
_CACHE = {"cache": {"read": READ, "write": WRITE}}
# Versions differ on whether the output includes the reasoning, and the total tells.
_TOKENS = Dialect(_NAMES, _CACHE, outside_input=(READ, WRITE))
_REASONING_APART = Dialect(_NAMES, _CACHE, outside_input=(READ, WRITE), outside_output=(REASONING,))


class Session(NamedTuple):
    id: str | None
    root: str | None  # Its own id, unless it is a subagent's.
    created_ms: object
    folder: object


class _Time(msgspec.Struct):
    created: Any = None
    completed: Any = None


class _Path(msgspec.Struct):
    cwd: Any = None


class _Message(msgspec.Struct):
    """A user's summary and an error's text are skipped by the decoder."""

    role: Any = None
    time: _Time | None = None
    path: _Path | None = None
    tokens: dict[str, Any] | None = None
    model: Any = msgspec.field(default=None, name="modelID")
    provider: Any = msgspec.field(default=None, name="providerID")
    prompt_id: Any = msgspec.field(default=None, name="parentID")
    agent: Any = None
    mode: Any = None  # The older name of `agent`.


_MESSAGE = msgspec.json.Decoder(_Message)


def read_message(text: bytes, session: Session, reading: Reading) -> None:
    """Keep a finished reply that has counts. A shell command or a failed request has none."""
    message = decode(_MESSAGE, text)
    if message.role != "assistant" or not (message.time and message.time.completed):
        return
    if message.tokens is None:
        raise InvalidRecord("bad_shape", "the reply has no tokens")
    usage = _dialect(message.tokens).read_leniently(message.tokens)
    if not any(usage.counts.totals):
        return
    if usage.bad_detail:
        reading.skip(usage.bad_detail)
    # A fork's copy has a new id, but these times.
    key = key_of(NAME, message.time.created, message.time.completed, *usage.counts.totals)
    start, end = _interval(message.time, reading)
    root, agent = session.root or session.id, read_label(message.agent or message.mode)
    began = session.created_ms
    is_copy = start is not None and type(began) is int and start < began
    folder, project = read_workplace(message.path and message.path.cwd, session.folder)
    # There is no status, because the interval includes the reply's tools and is not its duration.
    reading.keep(
        Observation(
            "transcript",
            key,
            start or file_time(reading.path),
            usage.counts,
            usage.total,
            product=NAME,
            model=read_label(message.model),
            provider=read_label(message.provider),
            session_id=None if is_copy else root,
            thread_id=None if root == session.id else session.id,
            copied_into=root if is_copy else None,
            turn_id=read_label(message.prompt_id),
            agent=agent,
            purpose=_purpose(agent, is_subagent=root != session.id),
            folder=folder,
            project=project,
            started_at=start,
            ended_at=end,
            time_guessed=start is None,
        )
    )


def _dialect(tokens: dict[str, Any]) -> Dialect:
    output, reasoning = tokens.get("output"), tokens.get("reasoning")
    is_apart = type(output) is int and type(reasoning) is int and reasoning > output
    return _REASONING_APART if is_apart else _TOKENS


def _interval(time: _Time, reading: Reading) -> tuple[int | None, int | None]:
    try:
        start = read_time(time.created, "time.created")
        return start, max(start, read_time(time.completed, "time.completed"))
    except InvalidRecord as error:
        reading.skip(BadDetail(str(error)))
        return None, None


def _purpose(agent: str | None, *, is_subagent: bool) -> Purpose:
    return "compaction" if agent == "compaction" else "subagent" if is_subagent else "main"
