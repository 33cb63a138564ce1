"""How Claude Code is made to export: through the `env` of the user's settings.

The commands that it runs may inherit that `env`. So only the variables for logs are set, and a
program's traces and metrics go where they went before.
"""

from pathlib import Path

from buddyledger.sdk import (
    STATUS_LINE,
    Environment,
    ExportsElsewhere,
    ManagedFile,
    SettingsFile,
    Situation,
    Values,
    system_folder,
    telemetry,
)

_SWITCH = "CLAUDE_CODE_ENABLE_TELEMETRY"
_GENERAL_ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
_OTHER_CONTENT = (
    "OTEL_LOG_ASSISTANT_RESPONSES",
    "OTEL_LOG_RAW_API_BODIES",
    "OTEL_LOG_SYSTEM_PROMPTS",
    "OTEL_LOG_TOOL_CONTENT",
    "OTEL_LOG_TOOL_DETAILS",
)
_OFF = ("", "0", "false", "no", "off", "none")
MANAGED_FOLDER = system_folder(
    linux="/etc/claude-code",
    macos="/Library/Application Support/ClaudeCode",
    windows=r"C:\Program Files\ClaudeCode",
)


def _path(environment: Environment, home: Path) -> Path:
    return Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude") / "settings.json"


def _managed(environment: Environment, home: Path) -> list[ManagedFile]:
    """The system's file, its drop-ins, and the client's copy of what an organisation serves."""
    paths = [
        MANAGED_FOLDER / "managed-settings.json",
        *sorted(MANAGED_FOLDER.glob("managed-settings.d/[!.]*.json")),
        _path(environment, home).with_name("remote-settings.json"),
    ]
    return [ManagedFile(path, overrides_user=True) for path in paths]


def _variable(situation: Situation, name: str) -> str:
    """A variable's value for the client, whose file wins over the environment."""
    value = situation.value("env", name)
    return str(situation.environment.get(name, "") if value is None else value).strip()


def _is_on(situation: Situation, name: str) -> bool:
    return _variable(situation, name).lower() not in _OFF


def _destination(situation: Situation, signal: str) -> str:
    """The endpoint that a signal has now, if any. Raises if it goes anywhere but to the sidecar."""
    exporter = f"OTEL_{signal}_EXPORTER"
    if _is_on(situation, exporter) and _variable(situation, exporter) != "otlp":
        raise ExportsElsewhere(exporter)
    for name in (f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT", _GENERAL_ENDPOINT):
        if endpoint := _variable(situation, name):
            situation.refuse_elsewhere(name, endpoint)
            return endpoint
    if not _is_on(situation, exporter):
        return ""
    protocol = _variable(situation, f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL")
    protocol = protocol or _variable(situation, "OTEL_EXPORTER_OTLP_PROTOCOL")
    default = f"http://localhost:{4317 if protocol == 'grpc' else 4318}"
    situation.refuse_elsewhere(exporter, default)
    return default


def _values(situation: Situation) -> Values:
    current = _destination(situation, "LOGS")
    for signal in ("METRICS", "TRACES"):
        # Switching telemetry on would also start these exporters, so they must not go elsewhere.
        if _is_on(situation, f"OTEL_{signal}_EXPORTER") and not _is_on(situation, _SWITCH):
            _destination(situation, signal)
    # 2.0.77 crashes without a protocol.
    protocol = "grpc" if situation.transport(current) == "grpc" else "http/protobuf"
    variables = {
        _SWITCH: "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL": protocol,
        "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": situation.endpoint(current, "/v1/logs"),
        "OTEL_LOG_USER_PROMPTS": "0",
    } | {name: "0" for name in _OTHER_CONTENT if _is_on(situation, name)}
    return {("env", name): value for name, value in variables.items()}


SETTINGS_FILE = SettingsFile("claude", _path, "json", (telemetry(_values), STATUS_LINE), _managed)
