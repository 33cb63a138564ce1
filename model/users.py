"""The attributes that a hub's settings assign to each user, such as a team, over time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Assignment(NamedTuple):
    """Holds for the calls that start from `since_ms` on, and before `until_ms`."""

    since_ms: int
    until_ms: int
    attributes: Mapping[str, str]


UserAttributes = Mapping[str, Sequence[Assignment]]


def assigned_at(assignments: Sequence[Assignment], at_ms: int) -> Mapping[str, str]:
    return next((a.attributes for a in assignments if a.since_ms <= at_ms < a.until_ms), {})
