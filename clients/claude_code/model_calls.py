"""`<session>/subagents/model-calls/calls.jsonl.record`, the only file with a compaction's usage."""

from typing import Any

import msgspec

from buddyledger.clients.claude_code import lines, paths, transcripts
from buddyledger.clients.claude_code.counts import read_usage
from buddyledger.clients.claude_code.names import (
    PRODUCT,
    Identity,
    identify_request,
    read_query_source,
)
from buddyledger.sdk import (
    Format,
    Observation,
    Reading,
    decode,
    key_of,
    read_branch,
    read_label,
    read_terms,
    read_timestamp,
    read_workplace,
)

_MAX_PENDING = 16


class _Sent(msgspec.Struct, gc=False):
    model: Any = None


class _Came(msgspec.Struct, rename={"request_id": "requestId", "is_aborted": "isAborted"}):
    request_id: Any = None
    is_aborted: Any = None
    stop_reason: Any = None
    usage: dict[str, Any] | None = None


class _Attachment(msgspec.Struct, gc=False):
    source: Any = None
    sent: _Sent | None = None
    came: _Came | None = None


class _Line(msgspec.Struct, rename="camel", gc=False):
    uuid: Any = None
    parent_uuid: Any = None
    timestamp: Any = None
    cwd: Any = None
    git_branch: Any = None
    session_id: Any = None
    prompt_id: Any = None
    attachment: _Attachment | None = None


class _Request(msgspec.Struct):
    model: str | None = None
    turn_id: str | None = None


class _State(msgspec.Struct, omit_defaults=True):
    # Requests may overlap. Each is kept under its latest line's uuid, which is its next's parent.
    pending: dict[str, _Request] = {}


_LINE = msgspec.json.Decoder(_Line)


class _Reader:
    def __init__(self, reading: Reading, state: _State) -> None:
        self._reading, self._pending = reading, state.pending

    def take(self, text: bytes) -> None:
        line, pending = decode(_LINE, text), self._pending
        attachment = line.attachment or _Attachment()
        request = pending.pop(read_label(line.parent_uuid) or "", None) or _Request()
        if attachment.sent:
            request = _Request(read_label(attachment.sent.model))
        request.turn_id = read_label(line.prompt_id) or request.turn_id
        pending[read_label(line.uuid) or ""] = request
        if len(pending) > _MAX_PENDING:
            del pending[next(iter(pending))]
        if attachment.came and attachment.came.usage:
            self._take_answer(line, attachment.source, attachment.came, request)

    def _take_answer(self, line: _Line, source: object, came: _Came, request: _Request) -> None:
        split = read_usage(came.usage or {}, came.stop_reason)
        identity = identify_request(came.request_id) or Identity(
            key_of("claude-code line", read_label(line.uuid), line.timestamp)
        )
        purpose, agent = read_query_source(source)
        folder, project = read_workplace(line.cwd)
        at, guessed = read_timestamp(line.timestamp, self._reading)
        call = Observation(
            "transcript",
            identity.key,
            at,
            split.reply.counts,
            request_id=read_label(came.request_id),
            product=PRODUCT,
            model=split.model,
            requested_model=request.model,
            session_id=read_label(line.session_id),
            turn_id=request.turn_id,
            agent=agent,
            purpose=purpose,
            project=project,
            folder=folder,
            branch=read_branch(line.git_branch),
            time_guessed=guessed,
            status="cancelled" if came.is_aborted else None,
            # No call is also in a transcript, and records of one format never pair.
            format=transcripts.FORMAT.name,
            id_kind=identity.id_kind,
        )
        call.tier, call.region, call.searches = read_terms(came.usage or {})
        lines.keep_call(call, split, self._reading)


FORMAT = Format(
    name="compaction record",
    source="transcript",
    noun="compaction record",
    kinds=(paths.ROOT.name,),
    folder="projects",
    wants=paths.is_compaction_record,
    layout="lines",
    reader=_Reader,
    state=_State,
    enters=paths.holds_calls,
    session=paths.session_of,
    version=2,
)
