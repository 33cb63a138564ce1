"""How CodeBuddy is made to export. It heeds these variables only in its process's environment."""

from buddyledger.sdk import ShellTelemetry, Variables

_SWITCH = "CODEBUDDY_CODE_ENABLE_TELEMETRY"


def _variables(endpoint: str, with_content: bool) -> Variables:
    return {
        _SWITCH: "1",
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        # Before 2.192 only this mode has counts, but it also sends prompts and replies.
        "OTEL_SEMCONV": "agentlens" if with_content else None,
        "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "64",
        # Left over from another set-up, these would override the endpoint and the limit.
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": None,
        "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT": None,
    }


SHELL_TELEMETRY = ShellTelemetry(
    commands=(
        # The `bin` of npm's @tencent-ai/codebuddy-code 2.191.1.
        *("codebuddy", "codebuddy-code", "cbc"),
        *("cbc-prewarm", "codebuddy-acp-server", "codebuddy-lowmem"),
        "codebuddy-headless",  # In PyPI's codebuddy-agent-sdk.
    ),
    switch=_SWITCH,
    variables=_variables,
)
