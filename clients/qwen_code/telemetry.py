"""How Qwen Code is made to export: as Gemini CLI is, but each signal may have its own endpoint."""

from functools import partial
from pathlib import Path

from buddyledger.clients.gemini_cli.telemetry import managed_files, telemetry_values
from buddyledger.sdk import (
    Environment,
    ExportsElsewhere,
    SettingsFile,
    Situation,
    Values,
    system_folder,
    telemetry,
)

_PREFIX = "QWEN_TELEMETRY_"
MANAGED_FOLDER = system_folder(
    linux="/etc/qwen-code",
    macos="/Library/Application Support/QwenCode",
    windows=r"C:\ProgramData\qwen-code",
)


def _path(environment: Environment, home: Path) -> Path:
    return Path(environment.get("QWEN_HOME") or home / ".qwen") / "settings.json"


def _values(situation: Situation) -> Values:
    for signal in ("Logs", "Metrics", "Traces"):
        for prefix in (_PREFIX, "OTEL_EXPORTER_"):
            # A former address passes: a command that Claude Code runs inherits it from `setup`.
            name = f"{prefix}OTLP_{signal.upper()}_ENDPOINT"
            situation.refuse_elsewhere(f"the variable {name}", situation.environment.get(name))
        key = f"otlp{signal}Endpoint"
        if (endpoint := situation.value("telemetry", key)) and not situation.transport(endpoint):
            raise ExportsElsewhere(f"telemetry.{key}")
    return telemetry_values(_PREFIX, situation)


SETTINGS_FILE = SettingsFile(
    "qwen",
    _path,
    "json with comments",
    (telemetry(_values),),
    partial(managed_files, "QWEN_CODE_SYSTEM_", MANAGED_FOLDER),
)
