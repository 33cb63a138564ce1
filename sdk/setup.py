"""How a client declares what `setup` may change in its settings. Nothing here touches a file."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from buddyledger.internal.i18n import N_

Keys = tuple[str, ...]  # The way to a value in a settings file, one key a level.
Values = dict[Keys, Any]
Transport = Literal["http", "grpc"]
TELEMETRY = "telemetry"  # The name of the change that points a client at the sidecar.
STATUS_COMMAND = ("statusLine", "command")


class Declined(Exception):
    """A change must not be made, because it would override the user's choice. Says why."""


class HasOwn(Declined):
    """The user has their own of something optional. The client still counts as set up."""


class ExportsElsewhere(Declined):
    """A setting sends the client's telemetry somewhere other than the sidecar."""

    def __init__(self, setting: str) -> None:
        self.setting = setting
        # A URL may hold a password, so the setting is named and its value is not.
        super().__init__(N_("{setting} sends its telemetry elsewhere").format(setting=setting))


class Situation(NamedTuple):
    """What a change is decided from."""

    settings: Mapping[str, Any]  # The client's file as it is now.
    environment: Mapping[str, str]
    url: str  # The sidecar's, for OTLP/HTTP, without a path.
    grpc_port: int
    former_urls: tuple[str, ...] = ()  # Where the sidecar was when `setup` wrote to this file.
    status_command: str = ""  # The shell command that prints the status line.
    former_status_command: str | None = None  # The file's, if it is one that `setup` writes.

    def value(self, *keys: str) -> Any:
        return value_at(self.settings, keys)

    def transport(self, endpoint: object) -> Transport | None:
        """What the sidecar speaks at this endpoint, or None if it is not the sidecar's."""
        scheme, host, port = _origin(self.url)
        transports: dict[object, Transport] = {
            (scheme, host, self.grpc_port): "grpc",
            (scheme, host, port): "http",
        }
        return transports.get(_origin(endpoint))

    def endpoint(self, current: object, path: str = "") -> str:
        """The endpoint to write: the current one if that reaches the sidecar."""
        transport = self.transport(current)
        if transport == "grpc" or (transport and urlsplit(str(current)).path.rstrip("/") == path):
            return str(current)
        return self.url + path

    def refuse_elsewhere(self, setting: str, endpoint: object) -> None:
        """Raise unless the endpoint is unset, the sidecar's, or one that the sidecar has left."""
        left = _origin(endpoint) in map(_origin, self.former_urls)
        if endpoint and not (left or self.transport(endpoint)):
            raise ExportsElsewhere(setting)


class Change(NamedTuple):
    """Values that are offered, recorded and undone together."""

    name: str  # Under which it is recorded, so it must never change.
    question: str  # What the user is asked.
    values: Callable[[Situation], Values]  # Those that the file should have. May raise Declined.


class ManagedFile(NamedTuple):
    """An administrator's settings, in the syntax of the user's. They are read, never written."""

    path: Path  # It need not exist.
    overrides_user: bool  # Otherwise it holds defaults, which the user's file replaces.


def system_folder(*, linux: str, macos: str, windows: str) -> Path:
    """The one of these folders that applies on this system."""
    return Path({"darwin": macos, "win32": windows}.get(sys.platform, linux))


class SettingsFile(NamedTuple):
    """The user's own settings of a client."""

    command: str  # With this on PATH, or with the file's folder, the client counts as installed.
    path: Callable[[Mapping[str, str], Path], Path]  # Given the variables and the home.
    syntax: Literal["json", "json with comments", "toml"]
    changes: tuple[Change, ...]
    # Given the variables and the home, the weakest first. The telemetry change is tried on their
    # values too, and is declined if they export elsewhere or would override it.
    managed: Callable[[Mapping[str, str], Path], Sequence[ManagedFile]] = lambda *_: ()


def telemetry(values: Callable[[Situation], Values]) -> Change:
    """The change that points a client's telemetry at the sidecar."""
    return Change(TELEMETRY, N_("Send its telemetry to the sidecar?"), values)


def _status_line(situation: Situation) -> Values:
    if situation.former_status_command:  # The user may have added other keys, such as `padding`.
        return {STATUS_COMMAND: situation.status_command}
    if situation.value(*STATUS_COMMAND) == "buddyledger statusline":  # As the manual shows it.
        return {}
    if situation.value("statusLine") is not None:
        raise HasOwn(
            N_(
                "it has a status line already. To add these figures to it, pass its input on "
                "to `{status_command}`"
            ).format(status_command=situation.status_command)
        )
    return {("statusLine",): {"type": "command", "command": situation.status_command}}


# CodeBuddy and Claude Code take the same setting.
STATUS_LINE = Change(N_("status line"), N_("Show the spending in its status line?"), _status_line)


def value_at(settings: object, keys: Keys, default: object = None) -> Any:
    for key in keys:
        if not isinstance(settings, Mapping) or key not in settings:
            return default
        settings = settings[key]
    return settings


def _origin(endpoint: object) -> tuple[str, str | None, int | None]:
    try:
        url = urlsplit(str(endpoint).strip())
        return url.scheme, "127.0.0.1" if url.hostname == "localhost" else url.hostname, url.port
    except ValueError:
        return "", None, None
