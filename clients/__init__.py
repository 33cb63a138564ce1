"""What each client writes, and nothing else. One client is one folder and one line in this list.

A reader turns a client's records into observations. It never decides what is the same call, and
keeps no prompt, reply, title or tool argument. `app.plugins` adds other packages' clients.
"""

from buddyledger.clients import (
    claude_code,
    codebuddy,
    codex,
    copilot,
    gemini_cli,
    genai,
    opencode,
    qwen_code,
)
from buddyledger.sdk import Client

CLIENTS: list[Client] = [
    codebuddy.CLIENT,
    claude_code.CLIENT,
    codex.CLIENT,
    gemini_cli.CLIENT,
    qwen_code.CLIENT,
    opencode.CLIENT,
    copilot.CLIENT,
    genai.CLIENT,  # Last, because it owns every span.
]
