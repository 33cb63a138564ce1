"""How Codex is made to export. Its log records alone have every call that it exports."""

from pathlib import Path

from buddyledger.sdk import (
    Environment,
    ExportsElsewhere,
    ManagedFile,
    SettingsFile,
    Situation,
    Values,
    system_folder,
    telemetry,
)

_EXPORTER = ("otel", "exporter")
_NO_CONTENT: Values = {("otel", "log_user_prompt"): False, ("otel", "tool_result", "max_bytes"): 0}
MANAGED_FOLDER = system_folder(
    linux="/etc/codex", macos="/etc/codex", windows=r"C:\ProgramData\OpenAI\Codex"
)


def _path(environment: Environment, home: Path) -> Path:
    return Path(environment.get("CODEX_HOME") or home / ".codex") / "config.toml"


def _managed(environment: Environment, home: Path) -> list[ManagedFile]:
    return [
        ManagedFile(MANAGED_FOLDER / "config.toml", overrides_user=False),
        ManagedFile(MANAGED_FOLDER / "managed_config.toml", overrides_user=True),
    ]


def _values(situation: Situation) -> Values:
    """The values to write. No variable switches Codex's export on or moves it."""
    if situation.value(*_EXPORTER) in (None, "none"):
        target = {"endpoint": f"{situation.url}/v1/logs", "protocol": "binary"}
        return {_EXPORTER: {"otlp-http": target}} | _NO_CONTENT
    if situation.transport(situation.value(*_EXPORTER, "otlp-grpc", "endpoint")) == "grpc":
        return _NO_CONTENT
    keys = (*_EXPORTER, "otlp-http", "endpoint")
    current = situation.value(*keys)
    if not current:
        raise ExportsElsewhere("otel.exporter")
    situation.refuse_elsewhere("otel.exporter", current)
    return {keys: situation.endpoint(current, "/v1/logs")} | _NO_CONTENT


SETTINGS_FILE = SettingsFile("codex", _path, "toml", (telemetry(_values),), _managed)
