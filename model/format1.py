"""Observations as store format 1 has them: in a ledger, an inbox or a 0.1.0 sidecar's export.

Its source said what is now stated apart. These names are that release's, and never change.
"""

from buddyledger.model.keys import key_of, request_key
from buddyledger.model.records import RESPONSE_IDS, Observation

# That release took these clients' spans for any program's.
_CLIENT_SERVICES = ("claude-code", "gemini-cli", "qwen-code")


def upgrade(observation: Observation) -> Observation:
    """Make it what today's readers make of the same record."""
    observation.format = observation.source
    if observation.source == "response" or (observation.span or "").endswith(" inference"):
        _upgrade_other_program(observation)
    else:
        _upgrade_codebuddy(observation)
    return observation.seal()


def _upgrade_codebuddy(observation: Observation) -> None:
    observation.client = "codebuddy"
    if observation.source == "ide":
        observation.grain = "turn"
    elif observation.source == "trace":
        observation.family = key_of("trace", (observation.span or "").partition("/")[0])
        observation.doubt = "unpaired" if observation.product == "workbuddy" else None
    else:
        observation.id_kind = "codebuddy"
    names = (observation.path or "").replace("\\", "/").split("/")
    if observation.source == "transcript" and observation.path and "subagents" not in names:
        fork = names[-1].removesuffix(".jsonl")
        observation.copied_into = None if fork == observation.session_id else fork


def _upgrade_other_program(observation: Observation) -> None:
    if observation.call_key == request_key(observation.request_id or "", ""):
        observation.id_kind = RESPONSE_IDS
    if observation.source == "span":
        observation.format = f"span {observation.product}"
        if observation.product in _CLIENT_SERVICES:
            observation.client, observation.doubt = observation.product, "repeat"
            # Qwen Code's spans join their own calls, so one that joins none is a call of its own.
            scope = None if observation.product == "qwen-code" else observation.session_id
            observation.family = key_of("session", scope or observation.span)
