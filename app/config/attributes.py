"""Which attributes can become columns."""

import re
from collections.abc import Collection, Sequence

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.reports import calls
from buddyledger.reports.coverage import Coverage
from buddyledger.reports.query.rows import column_names
from buddyledger.reports.query.selection import LABELS, PERIODS
from buddyledger.reports.sessions import Session
from buddyledger.reports.speed import Speed
from buddyledger.reports.unit_columns import NAMED_AMOUNTS

# An attribute is a column beside those of each of these.
_ROWS = (calls.Call, Session, Speed, Coverage)


def check_attributes(columns: Sequence[str], assigned: Collection[str] = ()) -> None:
    """`assigned` are those of the columns that the map of users names."""
    taken = {*PERIODS, *LABELS, *NAMED_AMOUNTS, "counted"}
    taken.update(name for kind in _ROWS for name in column_names(kind))
    for name in columns:
        if name.lower() in taken or not re.fullmatch(r"[\w.-]{1,64}", name):
            setting = "users" if name in assigned else "keep_attributes"
            raise UserError(
                _("{setting}: {name!r} cannot be the name of a new column.").format(
                    setting=setting, name=name
                )
            )
        taken.add(name.lower())
