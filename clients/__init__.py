"""What each client writes, and nothing else. One client is one folder and one line in this list.

A reader turns a client's records into observations. It never decides what is the same call, and
keeps no prompt, reply, title or tool argument. Only `app` imports this, and hands it to the others.
"""

from buddyledger.clients import claude_code, codebuddy, codex, gemini_cli, genai, qwen_code
from buddyledger.sdk import Client

CLIENTS: list[Client] = [
    codebuddy.CLIENT,
    claude_code.CLIENT,
    codex.CLIENT,
    gemini_cli.CLIENT,
    qwen_code.CLIENT,
    genai.CLIENT,  # Last, because it owns every span.
]
