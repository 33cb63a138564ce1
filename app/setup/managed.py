"""Keeps `setup` from replacing, starting or diverting an export that an administrator set."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from buddyledger.app.setup.documents import ABSENT, Document
from buddyledger.internal.i18n import N_
from buddyledger.model.errors import UserError
from buddyledger.sdk.setup import (
    Change,
    Declined,
    ExportsElsewhere,
    SettingsFile,
    Situation,
    Values,
    value_at,
)


class ManagedExport(ExportsElsewhere):
    """It is an administrator's file that sends the telemetry elsewhere."""


def refuse_conflicts(file: SettingsFile, change: Change, situation: Situation, own: Values) -> None:
    """Judge the administrator's files as the change judges the user's. `own` would be written."""
    merged: Mapping[str, Any] = {}
    for path, overrides_user in file.managed(os.environ, Path.home()):
        try:
            settings = Document(path, file.syntax).values
        except UserError as error:
            cause = str(error).rstrip(".。")
            raise Declined(
                N_("an administrator's file may set an exporter, and {cause}").format(cause=cause)
            ) from None
        merged = _merged(merged, settings)
        try:
            needed = change.values(
                situation._replace(settings=merged, environment={}, former_urls=())
            )
        except ExportsElsewhere as reason:
            raise ManagedExport(
                N_("{setting} in the administrator's {path}").format(
                    setting=reason.setting, path=path
                )
            ) from None
        for keys, value in (needed | own).items() if overrides_user else ():
            found = value_at(settings, keys, ABSENT)
            if found is not ABSENT and _as_text(found) != _as_text(value):
                raise Declined(
                    N_("{key} in the administrator's {path} would override it").format(
                        key=".".join(keys), path=path
                    )
                )


def _merged(lower: Any, upper: Any) -> Any:
    if not (isinstance(lower, dict) and isinstance(upper, dict)):
        return upper
    return lower | {key: _merged(lower.get(key), value) for key, value in upper.items()}


def _as_text(value: object) -> str:
    """A switch may be written as 1, "1" or true."""
    text = str(value).lower()
    return {"true": "1", "false": "0"}.get(text, text)
