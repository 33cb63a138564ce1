"""The question that a status line's result is saved for: all that can differ between two shells.

Keep imports few: `statusline` loads this after every message.
"""

import json
import os
import time
from collections.abc import Mapping, Sequence

from buddyledger.app.config.locations import PREFIX

# The settings that change the figures of a given store.
SHOWN_SETTINGS = (
    *("timezone", "cycle_day", "monthly_credits", "budgets", "user"),
    *("currency", "currency_rate", "credit_price"),
)
# Raise this when the figures change their shape: an older sidecar may still be keeping them.
_LAYOUT = 2


def question_of(
    config: str, has_timezone: bool, flags: Mapping[str, str], others: Sequence[str] = ()
) -> str:
    """`has_timezone` says that the settings file names a zone. `others` are unparsed flags."""
    given = {n: text for n in SHOWN_SETTINGS if (text := os.environ.get(PREFIX + n.upper()))}
    given |= {name: text for name, text in flags.items() if name not in ("config", "data_dir")}
    system_zone = None
    if not (has_timezone or "timezone" in given):
        system_zone = time.timezone, time.altzone, time.localtime().tm_gmtoff
    return json.dumps([_LAYOUT, config, given, others, system_zone], sort_keys=True)
