"""Which attributes can become columns."""

import re
from collections.abc import Mapping, Sequence

from buddyledger.model.counts import Counts
from buddyledger.model.errors import UserError
from buddyledger.model.fields import MAX_LABEL
from buddyledger.model.records import Call
from buddyledger.reports.query.selection import LABELS, PERIODS
from buddyledger.reports.totals import USAGE

USERS_HINT = 'Write [users."ana@example.com"], with the quotes, and below it team = "payments".'
# The columns that the views and the reports add to a call's own.
_DERIVED = (
    *("cost", "cost_usd", "credits_cost", "cache_hit_rate", "local_time", "partial", "counted"),
    *("input_audio_points", "reasoning_points", "output_audio_points", "output_tokens_per_second"),
)


def check_attributes(columns: Sequence[str], users: Mapping[str, Mapping[str, object]]) -> None:
    taken = {*PERIODS, *LABELS, *USAGE, *_DERIVED}
    taken.update(Call.__struct_fields__, Counts.__struct_fields__)
    for name in columns:
        if name.lower() in taken or not re.fullmatch(r"[\w.-]{1,64}", name):
            setting = "users" if any(name in own for own in users.values()) else "keep_attributes"
            raise UserError(f"{setting}: {name!r} cannot be the name of a new column.")
        taken.add(name.lower())
    for user, own in users.items():
        for name, value in own.items():
            if not 0 < len(str(value)) <= MAX_LABEL:
                raise UserError(f"users: the {name} of {user!r} needs 1 to {MAX_LABEL} characters.")
