"""The extension's logs and their mirrors. A `notifyStepEnd` line of an agent is one call."""

import re
from functools import cached_property, partial

import msgspec

from buddyledger.clients.codebuddy.dialects import IDE_TURN
from buddyledger.clients.codebuddy.ide import layout
from buddyledger.clients.codebuddy.ide.clock import TIME, Clock
from buddyledger.clients.codebuddy.ide.counts import UNKNOWN_LAYOUT, read_spent
from buddyledger.sdk import (
    MAX_LABEL,
    REASONING,
    Format,
    InvalidRecord,
    Names,
    Observation,
    Purpose,
    Reading,
    decode,
    key_of,
    read_label,
    request_key,
    turn_key,
)

_EXTENSION = "tencent-cloud.coding-copilot"
_MAX_DEPTH = 6
_MAX_RUNS = 64
# Whether these are the engine's request ids is not known, so they may also pair by their counts.
_MESSAGE_IDS = "codebuddy ide"
_STEP = IDE_TURN.plus({"thinkingTokens": REASONING})
_PURPOSES: dict[str | None, Purpose] = {
    **dict.fromkeys(("craft", "ask", "plan"), "main"),
    "code-explorer": "subagent",
    "summary": "compaction",
    "web-fetch": "background",
}
_OF_INTEREST = re.compile(rb"BaseAgent|notifyStepEnd|onAgentStart|inputTokens")
# After the time: the level, the logger with its agent, an id, and the text.
_ENTRY = re.compile(
    r"\s*(?:\[(?i:trace|debug|info|warn|warning|error)\]\s*)?"
    r"(?:\[(?P<logger>\w+)(?::(?P<agent>[^\]]{1,128}))?\]\s*)?"
    r"(?:\[(?P<id>[^\]]{0,128})\]\s*)?(?P<text>.*)"
)
_FIELD = re.compile(r"\b(step|requestId|messageId): *(?!undefined|null)([\w-]{1,128})")
_USAGE = re.compile(r"\busage: *(undefined|null|\{(?:[^{}]|\{[^{}]*\})*\})")
_MODEL = re.compile(r"[\w ]{0,64}ModelProvider initialized, modelId: ([^\s,]+)")
_ANNOUNCED = re.compile(r"\brequestId=([\w-]{1,128})")
_SUMMARY = re.compile(r'Agent execution [^{]*\{"inputTokens": ?[1-9]')
_ANY = msgspec.json.Decoder()


class _Run(msgspec.Struct, omit_defaults=True):
    """One agent's work under one request id: a turn, or a subagent within a turn."""

    agent: str | None = None
    model: str | None = None
    parent: str | None = None


class _State(msgspec.Struct, omit_defaults=True):
    runs: dict[str, _Run] = {}  # Those that have not ended, the most recently active last.
    next_models: dict[str, str] = {}  # By agent. The line that states one names no run.
    has_entries: bool = False
    has_steps: bool = False
    warned: bool = False


class _Reader:
    def __init__(self, host: str | None, reading: Reading, state: _State) -> None:
        self._reading, self._state = reading, state
        self._host = host or (read_label(reading.names[0]) if len(reading.names) > 2 else None)

    @cached_property
    def _clock(self) -> Clock:
        return Clock(self._reading.path)

    def take(self, text: bytes) -> None:
        if self._state.has_entries and not _OF_INTEREST.search(text):
            return
        is_whole = text.endswith(b"\n")
        for line in text.splitlines():
            if time := TIME.match(line):
                self._state.has_entries = True
                if entry := _ENTRY.match(line[time.end() :].decode(errors="replace")):
                    self._take_entry(time, entry, is_whole)
            elif not self._state.has_entries and (is_whole or _OF_INTEREST.search(line)):
                self._warn("the log is not in UTF-8, or its lines do not begin with a time")

    def _warn(self, cause: str) -> None:
        if not self._state.warned:
            self._state.warned = True
            self._reading.skip(InvalidRecord(UNKNOWN_LAYOUT, cause))

    def _take_entry(self, time: re.Match[bytes], entry: re.Match[str], is_whole: bool) -> None:
        """Read an entry by how its text starts, because other loggers echo prompts and commands."""
        logger, agent, run_id, text = entry.groups()
        state = self._state
        if logger == "BaseAgent":
            if text.startswith("notifyStepEnd"):
                self._take_step(time, agent, run_id, text, is_whole)
            elif text.startswith("notifyAllStepsEnd"):
                state.runs.pop(run_id, None)
            elif model := _MODEL.match(text):
                state.next_models[agent or ""] = model[1][:MAX_LABEL]
            elif run_id and (run_id in state.runs or text.startswith("notifyAgentStart")):
                self._run(run_id, agent, may_be_nested=True)
            elif not state.has_steps and '"inputTokens"' in text and "requestId" in text:
                self._warn("an agent logs its usage, but not in a notifyStepEnd line")
        elif logger == "AgentReporter":
            if text.startswith("onAgentStart") and (announced := _ANNOUNCED.findall(text)):
                self._run(announced[-1], None).parent = None  # Only a turn is announced.
            elif not state.has_steps and _SUMMARY.match(text):
                self._warn("a turn's usage is logged without its steps")
        elif logger != "TerminalExecutor" and text.startswith("notifyStepEnd"):
            self._warn("a step is logged by something that is not an agent")

    def _run(self, run_id: str, agent: str | None, may_be_nested: bool = False) -> _Run:
        """The run with this id, which is begun if it is new, and becomes the most recently active.

        A subagent's run names no turn, so its parent is the turn that was last active.
        """
        runs = self._state.runs
        run = runs.pop(run_id, None)
        if run is None:
            run, purpose = _Run(), _PURPOSES.get(agent)
            if purpose == "subagent" or (may_be_nested and purpose is None):
                turns = (i for i, r in reversed(runs.items()) if _is_turn(r))
                run.parent = next(turns, None)
        run.agent = run.agent or agent
        runs[run_id] = run
        if len(runs) > _MAX_RUNS:
            del runs[next(iter(runs))]
        return run

    def _take_step(
        self,
        time: re.Match[bytes],
        agent: str | None,
        run_id: str | None,
        text: str,
        is_whole: bool,
    ) -> None:
        self._state.has_steps = True
        usage = _USAGE.search(text)
        fields = dict(_FIELD.findall(text))
        run_id = fields.get("requestId") or run_id
        if not usage or not run_id:
            if is_whole:
                raise InvalidRecord(UNKNOWN_LAYOUT, "a step lacks its requestId or a whole usage")
            return
        run = self._run(run_id, agent)
        if run.agent == agent and not run.model:
            run.model = self._state.next_models.pop(agent or "", None)
        spent = usage[1][0] == "{" and read_spent(decode(_ANY, usage[1].encode()), _STEP)
        if not spent:
            return
        message_id, scope = fields.get("messageId"), turn_key(run_id)
        if message_id:
            key = request_key(message_id, scope)
        else:
            key = key_of("step", scope, fields.get("step"), spent.counts.totals)
        observation = Observation(
            "ide",
            key,
            # This time depends on the zone, so it is not also `started_at`, a part of the id.
            self._clock.read(time),
            *spent,
            request_id=message_id,
            product=self._reading.root.product,
            host_app=self._host,
            model=run.model if run.agent == agent else None,
            turn_id=run.parent or run_id,
            thread_id=run_id if run.parent else None,
            agent=agent,
            purpose="subagent" if run.parent else _PURPOSES.get(agent, "main"),
            id_kind=_MESSAGE_IDS,
        )
        self._reading.keep(observation)


def _is_turn(run: _Run) -> bool:
    return run.parent is None and _PURPOSES.get(run.agent, "main") == "main"


def _enters_editor(names: Names) -> bool:
    """Every extension logs to a folder `publisher.name` below `exthost`."""
    if _EXTENSION in map(str.lower, names[:-1]) or names[-1].lower() == "public":
        return False
    is_another = len(names) > 1 and names[-2].startswith("exthost") and "." in names[-1]
    return names[-1].lower() == _EXTENSION or (len(names) < _MAX_DEPTH and not is_another)


def _wants_editor(names: Names) -> bool:
    return len(names) > 1 and names[-2].lower() == _EXTENSION and _wants_mirror(names)


def _enters_mirror(names: Names) -> bool:
    return len(names) <= 3 and names[-1].lower() != "public"


def _wants_mirror(names: Names) -> bool:
    return names[-1].lower().endswith(".log")


def _format(folder: str, host: str | None = None) -> Format:
    return Format(
        name="ide log",
        source="ide",
        noun="log",
        kinds=layout.EDITOR_KINDS,
        folder=folder,
        wants=_wants_editor if host else _wants_mirror,
        layout="lines",
        reader=partial(_Reader, host),
        state=_State,
        enters=_enters_editor if host else _enters_mirror,
        may_follow=layout.may_follow,
        # Logs grow all the time, mostly with lines and files that hold no call.
        watched=False,
    )


FORMATS = (
    *(_format(f"{editor}/logs", host) for editor, host in layout.EDITORS.items()),
    _format("CodeBuddyExtension/Logs"),
)
