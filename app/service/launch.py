"""What the service must be told so that it behaves as `serve` would in this shell."""

import os
import re
import sys
from collections.abc import Mapping

from buddyledger.app.config.loading import load
from buddyledger.app.config.locations import PREFIX
from buddyledger.app.config.settings import ABOUT, ROOT_KINDS, Settings
from buddyledger.app.service.files import Launch
from buddyledger.app.sidecar import forwarding, lake, telemetry
from buddyledger.app.sidecar.gate import Gate, tls_context
from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError

_CLIENT_FOLDERS = [name for kind in ROOT_KINDS.values() for name in kind.variables]
_NOT_TEXT = re.compile("[\0-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def plan_launch(settings: Settings, flags: Mapping[str, str]) -> Launch:
    """Only flags and variables are passed on, so that editing the settings file still works."""
    _refuse_what_would_not_start(settings)
    _refuse_secrets_outside_the_file(settings, flags)
    variables: dict[str, str] = {}
    for name, about in ABOUT.items():
        variable, value = PREFIX + name.upper(), getattr(settings, name)
        text = flags.get(name, os.environ.get(variable, ""))
        if about.kind == "secret" or not (text or name in ("config", "data_dir")):
            continue
        # The service starts in another folder, so paths go as they were resolved here.
        if about.kind == "paths":
            value = os.pathsep.join(value)
        variables[variable] = value if about.kind in ("path", "paths") else text
    for name in _CLIENT_FOLDERS:
        if folder := os.environ.get(name):
            variables[name] = os.path.abspath(os.path.expanduser(folder))
    for name, text in {_("The path of Python"): sys.executable, **variables}.items():
        if _NOT_TEXT.search(text):
            raise UserError(
                _("{name} holds a line break or another character that is not text.").format(
                    name=name
                )
            )
    return Launch(sys.executable, variables)


def _refuse_what_would_not_start(settings: Settings) -> None:
    """Run `serve`'s checks here, where the user sees the error. A service would only restart."""
    forwarding.destination_of(settings)
    telemetry.destination_of(settings)
    if settings.lake:
        lake.locate(settings)
    settings.roots()
    Gate(settings)
    tls_context(settings)


def _refuse_secrets_outside_the_file(settings: Settings, flags: Mapping[str, str]) -> None:
    secrets = [name for name, about in ABOUT.items() if about.kind == "secret"]
    for name in secrets:
        os.environ.pop(PREFIX + name.upper(), None)
    as_the_service_sees_them = load(flags)
    for name in secrets:
        if getattr(as_the_service_sees_them, name) != getattr(settings, name):
            raise UserError(
                _(
                    "{variable} is a secret, which a service's description must not hold. "
                    "Put {name} in {config}, readable by you alone."
                ).format(variable=PREFIX + name.upper(), name=name, config=settings.config)
            )
