"""A record that is read again adds no observation, but may know more than the first reading."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from buddyledger.model.records import Observation

# These are no part of an observation's id, so a repeat may fill them in.
_LABELS = (
    *("session_id", "thread_id", "turn_id", "agent", "host_app", "provider", "project"),
    *("user_id", "attributes", "tier", "region", "searches", "branch"),
)


def position(o: Observation) -> tuple[bool, int, int, int, str]:
    """A sort key for a record's versions. The last is the current one."""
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
        own = version.record, version.machine, version.sender
        same = (o for o in among if (o.record, o.machine, o.sender) == own)
        return all(position(o) <= position(version) for o in same)

    # A file that is rewritten may go back to what it said before.
    overtakes = not is_last(stored, others) and is_last(repeat, (*others, *repeats))
    corrects = (repeat.purpose, repeat.doubt) != (stored.purpose, stored.doubt)
    if overtakes or (corrects and position(stored) < position(repeat)):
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
    if first.time_guessed != repeat.time_guessed:
        # With equal times, one reading could not say that it had guessed.
        dated = repeat if first.time_guessed else first
        is_guess = first.observed_at == repeat.observed_at
        if (dated.observed_at, is_guess) != (first.observed_at, first.time_guessed):
            added |= {"observed_at": dated.observed_at, "time_guessed": is_guess}
    return replace(first, **added) if added else first


def _as_of(first: Observation, repeat: Observation) -> Observation:
    """`first`, moved to the place where it was read again."""
    return replace(
        first,
        path=repeat.path,
        file_key=repeat.file_key,
        line=repeat.line,
        revision=repeat.revision,
        purpose=repeat.purpose,  # A file may say what a call was for only after the call.
        doubt=repeat.doubt,  # A corrected reader may withdraw a record.
    )
