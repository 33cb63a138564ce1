"""How Gemini CLI is made to export. Qwen Code, which began as a fork of it, has the same keys."""

from functools import partial
from pathlib import Path

from buddyledger.sdk import (
    Declined,
    Environment,
    ExportsElsewhere,
    ManagedFile,
    SettingsFile,
    Situation,
    Values,
    system_folder,
    telemetry,
)

_DEFAULT_ENDPOINT = "http://localhost:4317"
MANAGED_FOLDER = system_folder(
    linux="/etc/gemini-cli",
    macos="/Library/Application Support/GeminiCli",
    windows=r"C:\ProgramData\gemini-cli",
)


def _path(environment: Environment, home: Path) -> Path:
    return Path(environment.get("GEMINI_CLI_HOME") or home) / ".gemini" / "settings.json"


def managed_files(
    prefix: str, folder: Path, environment: Environment, home: Path
) -> list[ManagedFile]:
    """The system's defaults and settings. Variables that begin with `prefix` move them."""
    settings = Path(environment.get(f"{prefix}SETTINGS_PATH") or folder / "settings.json")
    defaults = environment.get(f"{prefix}DEFAULTS_PATH") or settings.parent / "system-defaults.json"
    return [
        ManagedFile(Path(defaults), overrides_user=False),
        ManagedFile(settings, overrides_user=True),
    ]


def telemetry_values(prefix: str, situation: Situation) -> Values:
    """The values to write. Variables that begin with `prefix` win over the file."""
    _refuse_other_targets(prefix, situation)
    endpoint = situation.endpoint(_current_endpoint(prefix, situation))
    wanted = {
        "enabled": ("ENABLED", True),
        "otlpProtocol": ("OTLP_PROTOCOL", situation.transport(endpoint)),
        "logPrompts": ("LOG_PROMPTS", False),
    }
    for suffix, value in wanted.values():
        text = situation.environment.get(prefix + suffix)
        if text and (text in ("true", "1") if isinstance(value, bool) else text) != value:
            raise Declined(f"the variable {prefix}{suffix} would override the file, so unset it")
    values: Values = {("telemetry", key): value for key, (_, value) in wanted.items()}
    return values | {("telemetry", "otlpEndpoint"): endpoint}


def _refuse_other_targets(prefix: str, situation: Situation) -> None:
    for key, harmless in (("target", "local"), ("outfile", None)):
        if situation.environment.get(prefix + key.upper()) not in (None, "", harmless):
            raise ExportsElsewhere(f"the variable {prefix}{key.upper()}")
        if situation.value("telemetry", key) not in (None, "", harmless):
            raise ExportsElsewhere(f"telemetry.{key}")


def _current_endpoint(prefix: str, situation: Situation) -> object:
    in_file = situation.value("telemetry", "otlpEndpoint")
    situation.refuse_elsewhere("telemetry.otlpEndpoint", in_file)
    for name in (f"{prefix}OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"):
        if endpoint := situation.environment.get(name):
            if not situation.transport(endpoint):  # No edit makes a variable follow the sidecar.
                raise ExportsElsewhere(f"the variable {name}")
            return endpoint
    switched_on = situation.environment.get(f"{prefix}ENABLED") in ("true", "1")
    if not in_file and (switched_on or situation.value("telemetry", "enabled")):
        situation.refuse_elsewhere("the default endpoint, localhost:4317,", _DEFAULT_ENDPOINT)
    return in_file


SETTINGS_FILE = SettingsFile(
    "gemini",
    _path,
    "json with comments",
    (telemetry(partial(telemetry_values, "GEMINI_TELEMETRY_")),),
    partial(managed_files, "GEMINI_CLI_SYSTEM_", MANAGED_FOLDER),
)
