"""How OpenCode is made to export: a setting makes the spans, and a variable sends them."""

from pathlib import Path

from buddyledger.clients.opencode.paths import NAME
from buddyledger.sdk import (
    Environment,
    SettingsFile,
    ShellTelemetry,
    Situation,
    Values,
    Variables,
    telemetry,
)

CAUTION = (
    "OpenCode's telemetry always holds whole prompts, replies, tool results and request headers, "
    "which may be keys. The sidecar stores none of them. Once the setting is on, they go to "
    "whatever OTEL_EXPORTER_OTLP_ENDPOINT names where OpenCode is started."
)
_ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"


def _variables(endpoint: str, with_content: bool) -> Variables:
    return {_ENDPOINT: endpoint}


def _path(environment: Environment, home: Path) -> Path:
    """The settings file to edit. OpenCode reads both, and the one with comments wins."""
    folder = Path(environment.get("XDG_CONFIG_HOME") or home / ".config") / NAME
    commented = folder / "opencode.jsonc"
    return commented if commented.exists() else folder / "opencode.json"


def _values(situation: Situation) -> Values:
    situation.refuse_elsewhere(f"the variable {_ENDPOINT}", situation.environment.get(_ENDPOINT))
    return {("experimental", "openTelemetry"): True}


SHELL_TELEMETRY = ShellTelemetry((NAME,), _ENDPOINT, _variables)
SETTINGS_FILE = SettingsFile(NAME, _path, "json with comments", (telemetry(_values),))
