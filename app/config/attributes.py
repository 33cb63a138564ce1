"""Which attributes can become columns."""

import re
from collections.abc import Mapping, Sequence

from buddyledger.internal.i18n import N_, _
from buddyledger.model.errors import UserError
from buddyledger.model.fields import MAX_LABEL
from buddyledger.reports import calls
from buddyledger.reports.coverage import Coverage
from buddyledger.reports.query.rows import column_names
from buddyledger.reports.query.selection import LABELS, PERIODS
from buddyledger.reports.sessions import Session
from buddyledger.reports.speed import Speed
from buddyledger.reports.unit_columns import NAMED_AMOUNTS

USERS_HINT = N_('Write [users."ana@example.com"], with the quotes, and below it team = "payments".')
# An attribute is a column beside those of each of these.
_ROWS = (calls.Call, Session, Speed, Coverage)


def check_attributes(columns: Sequence[str], users: Mapping[str, Mapping[str, object]]) -> None:
    taken = {*PERIODS, *LABELS, *NAMED_AMOUNTS, "counted"}
    taken.update(name for kind in _ROWS for name in column_names(kind))
    for name in columns:
        if name.lower() in taken or not re.fullmatch(r"[\w.-]{1,64}", name):
            setting = "users" if any(name in own for own in users.values()) else "keep_attributes"
            raise UserError(
                _("{setting}: {name!r} cannot be the name of a new column.").format(
                    setting=setting, name=name
                )
            )
        taken.add(name.lower())
    for user, own in users.items():
        for name, value in own.items():
            if not 0 < len(str(value)) <= MAX_LABEL:
                raise UserError(
                    _("users: the {name} of {user!r} needs 1 to {max_label} characters.").format(
                        name=name, user=user, max_label=MAX_LABEL
                    )
                )
