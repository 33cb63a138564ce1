from support.agents import qwen_code
from support.agents.model import PROMPT, SUBTASK

Model = qwen_code.Model


def prepare(session, grpc_url):
    """Offline with a provider of the user's own, it needs no login."""
    session.env |= {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_ALLOW_ALL": "true",
        "COPILOT_MODEL": "gpt-4.1",
        "COPILOT_PROVIDER_TYPE": "openai",
        "COPILOT_PROVIDER_API_KEY": "none",
        "COPILOT_PROVIDER_BASE_URL": f"{session.server.url}/v1",
        "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "200000",
    }


def play(session):
    session.take_variables("copilot")
    copilot = session.packages / "@github" / "copilot-linux-x64" / "copilot", "--prompt", PROMPT
    read = "view", {"path": str(session.notes)}
    subtask = {"name": "look", "description": "Look", "prompt": SUBTASK, "mode": "sync"}
    task = "task", subtask | {"agent_type": "general-purpose"}
    session.run(*copilot, main=[read, task], subagent=[read])
    session.run(*copilot, "--continue")
