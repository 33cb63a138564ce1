"""The same record read again. It adds no observation, but may know more than the first reading."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from buddyledger.model.records import Observation

# No part of an observation's id.
_LABELS = (
    *("session_id", "thread_id", "turn_id", "agent", "host_app", "provider", "project"),
    *("user_id", "attributes"),
)


def position(o: Observation) -> tuple[bool, int, int, int, str]:
    """Of a record's versions, the last in this order stands."""
    # A later one without counts does not take back the counts of an earlier one.
    total = o.counts.total_tokens
    return total is not None, o.revision, o.line or 0, total or 0, o.observation_id


def fold(observations: Iterable[Observation]) -> list[Observation]:
    """One observation for each id and sender: the first, with what its repeats add."""
    distinct: dict[tuple[str, str | None], Observation] = {}
    for observation in observations:
        key = observation.observation_id, observation.sender
        first = distinct.setdefault(key, observation)
        if first is not observation:
            first = _with_labels(first, observation)
            is_later = position(observation) > position(first)
            distinct[key] = _as_of(first, observation) if is_later else first
    return list(distinct.values())


def revise(
    stored: Observation,
    repeat: Observation,
    others: Sequence[Observation],
    repeats: Sequence[Observation],
) -> Observation:
    """The stored observation as its repeat leaves it.

    `others` are all observations with its key, and `repeats` those of them that were read again.
    """
    if repeat.forwarded and not stored.forwarded:
        return stored  # This store's own, passed back with a stamp.
    revised = _with_labels(stored, repeat)

    def is_last(version: Observation, among: Iterable[Observation]) -> bool:
        same = (o for o in among if (o.record, o.sender) == (version.record, version.sender))
        return all(position(o) <= position(version) for o in same)

    # A file that is rewritten may go back to what it said before.
    overtakes = not is_last(stored, others) and is_last(repeat, (*others, *repeats))
    if overtakes or (position(stored) < position(repeat) and repeat.purpose != stored.purpose):
        return _as_of(revised, repeat)
    return revised


def _with_labels(first: Observation, repeat: Observation) -> Observation:
    added = {
        name: value
        for name in _LABELS
        if getattr(first, name) is None and (value := getattr(repeat, name)) is not None
    }
    if repeat.folder and not first.folder:
        added |= {"folder": repeat.folder, "project": repeat.project}
    elif repeat.forwarded and repeat.project not in (None, first.project):
        added["project"] = repeat.project  # Its sidecar has learnt the folder.
    if len(repeat.tools or "") > len(first.tools or ""):
        added["tools"] = repeat.tools
    return replace(first, **added) if added else first


def _as_of(first: Observation, repeat: Observation) -> Observation:
    return replace(
        first,
        path=repeat.path,
        file_key=repeat.file_key,
        line=repeat.line,
        revision=repeat.revision,
        purpose=repeat.purpose,  # A file may say what a call was for only after the call.
    )
