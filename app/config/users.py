"""The map of users: one table of attributes for each, or several that each begin on a date."""

from collections.abc import Mapping
from datetime import date, tzinfo
from typing import Any

from buddyledger.internal.i18n import N_, _
from buddyledger.model.errors import UserError
from buddyledger.model.fields import LATEST_MS, MAX_LABEL
from buddyledger.model.users import Assignment
from buddyledger.reports.query.periods import midnight

USERS_HINT = N_('Write [users."ana@example.com"], with the quotes, and below it team = "payments".')
Entries = dict[str, Any] | list[dict[str, Any]]


def attribute_names(users: Mapping[str, Entries]) -> list[str]:
    names = (name for own in users.values() for entry in _listed(own) for name in entry)
    return [name for name in dict.fromkeys(names) if name != "since"]


def read_assignments(user: str, entries: Entries, zone: tzinfo | None) -> list[Assignment]:
    """An entry changes what it names from its date on. The rest stays as it was."""
    dated = {_since_ms(user, entry.get("since"), zone): entry for entry in _listed(entries)}
    if len(dated) < len(_listed(entries)):
        raise UserError(
            _("users: each entry of {user!r} but the first needs a `since` of its own.").format(
                user=user
            )
        )
    starts, assignments = sorted(dated), []
    attributes: dict[str, str] = {}
    for since_ms, until_ms in zip(starts, [*starts[1:], LATEST_MS], strict=False):
        named = dated[since_ms].items()
        attributes = attributes | {n: _value(user, n, v) for n, v in named if n != "since"}
        assignments.append(Assignment(since_ms, until_ms, attributes))
    return assignments


def _listed(entries: Entries) -> list[dict[str, Any]]:
    return entries if isinstance(entries, list) else [entries]


def _since_ms(user: str, since: object, zone: tzinfo | None) -> int:
    try:
        day = None if since is None else date.fromisoformat(str(since))
    except ValueError:
        raise UserError(
            _("users: the `since` of {user!r} must be a date such as 2026-10-01.").format(user=user)
        ) from None
    return round(midnight(day, zone).timestamp() * 1000) if day else 0


def _value(user: str, name: str, value: object) -> str:
    if type(value) not in (str, int):
        raise UserError(f"users: {_(USERS_HINT)}")
    if not 0 < len(str(value)) <= MAX_LABEL:
        raise UserError(
            _("users: the {name} of {user!r} needs 1 to {max_label} characters.").format(
                name=name, user=user, max_label=MAX_LABEL
            )
        )
    return str(value)
