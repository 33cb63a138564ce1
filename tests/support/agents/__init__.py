"""The real Claude Code, Codex, Gemini CLI and Qwen Code, each with a scripted server of its API."""
