"""How Qwen Code is made to export: as Gemini CLI is, but each signal may have its own endpoint."""

from pathlib import Path

from buddyledger.clients.gemini_cli.telemetry import telemetry_values
from buddyledger.sdk import (
    Environment,
    ExportsElsewhere,
    SettingsFile,
    Situation,
    Values,
    telemetry,
)

_PREFIX = "QWEN_TELEMETRY_"


def _path(environment: Environment, home: Path) -> Path:
    return Path(environment.get("QWEN_HOME") or home / ".qwen") / "settings.json"


def _values(situation: Situation) -> Values:
    for signal in ("Logs", "Metrics", "Traces"):
        for prefix in (_PREFIX, "OTEL_EXPORTER_"):
            name = f"{prefix}OTLP_{signal.upper()}_ENDPOINT"
            situation.refuse_elsewhere(f"the variable {name}", situation.environment.get(name))
        key = f"otlp{signal}Endpoint"
        if (endpoint := situation.value("telemetry", key)) and not situation.transport(endpoint):
            raise ExportsElsewhere(f"telemetry.{key}")
    return telemetry_values(_PREFIX, situation)


SETTINGS_FILE = SettingsFile("qwen", _path, "json with comments", (telemetry(_values),))
