"""The README's commands work in order from a fresh clone, and its figures are the product's.

The tests marked `installs` clone HEAD, so commit a change before you run them.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from buddyledger.app.config.settings import PRODUCTS
from buddyledger.model.records import Batch
from buddyledger.receiver.exports import Origin, read_export
from support import clients, samples, systemd
from support import recordings as recorded
from support.local import READERS
from support.product import eventually, free_port

ROOT = Path(__file__).parent.parent
ENGLISH, CHINESE = ((ROOT / n).read_text("utf-8") for n in ("README.md", "README.zh-CN.md"))
OTHER_CLIENTS = ["Claude Code", "Codex", "Gemini CLI", "Qwen Code", "OpenCode", "Copilot CLI"]
# What pip needs to reach its registry. None of them names a coding agent's folder.
REGISTRY = re.compile(r"PIP_\w+|SSL_CERT_\w+|REQUESTS_CA_BUNDLE|(HTTPS?|NO)_PROXY", re.I)


def commands(readme, language="sh"):
    """The lines of the blocks and the commands in the text, in order and without comments."""
    found = re.findall(rf"^```{language}\n(.*?)^```|`(\.venv/bin/\w[^`]*)`", readme, re.S | re.M)
    lines = (line for block, inline in found for line in (block or inline).splitlines())
    return [line.partition(" #")[0].strip() for line in lines]


def accuracy_row(readme, title):
    return re.findall(r"[-+]?[\d.]+%?", re.search(rf"^\| {title} \|.*", readme, re.M)[0])


def test_ci_runs_the_test_command():
    (command,) = [line for line in commands(ENGLISH) if "pytest" in line]
    assert command in (ROOT / ".ci" / "run").read_text("utf-8").splitlines()


def test_the_translation_has_the_same_commands_and_accuracy():
    for language in ("sh", "powershell"):
        assert commands(CHINESE, language) == commands(ENGLISH, language)
    for title in ("CodeBuddy", *OTHER_CLIENTS):
        assert accuracy_row(CHINESE, title) == accuracy_row(ENGLISH, title)


def test_windows_gets_the_same_install():
    changes = {"python3": "py", " &&": ";", ".venv/bin/": ".venv\\Scripts\\"}
    install = re.sub("|".join(changes), lambda match: changes[match[0]], commands(ENGLISH)[0])
    assert commands(ENGLISH, "powershell")[0] == install


def score(local, billed):
    """As a cell of the table has it: the total's error, and the calls with both counts."""
    due = sum(call["input_tokens"] + call["output_tokens"] for call in billed)
    counts = local.counts()
    error = sum(count or 0 for pair in counts for count in pair) / due - 1
    return [f"{error:+.1%}" if error else "0.0%", str(sum(None not in pair for pair in counts))]


@pytest.mark.slow
@pytest.mark.parametrize("title", OTHER_CLIENTS)
def test_the_accuracy_is_that_of_the_recordings(title, agent_runs, local):
    runs = next(agent_runs[name] for name, product in PRODUCTS.items() if product.title == title)
    billed = [c for c in clients.served(runs) if c["outcome"] == "ok" and c["purpose"] != "prewarm"]
    clients.feed(local, runs, "files")
    files_only = score(local, billed)
    clients.feed(local, runs, "otlp")
    expected = [str(len(billed)), *score(local, billed), *files_only]
    assert accuracy_row(ENGLISH, title)[:5] == expected


@pytest.mark.slow
def test_codebuddys_accuracy_and_credits_are_those_of_the_recordings(recordings, local, tmp_path):
    later = ("recordings-2.191.1", "recordings-2.192.0")
    runs = recordings + [run for name in later for run in recorded.unpack(tmp_path / name, name)]
    billed = recorded.billed(runs)
    recorded.copy_files(runs, local.home)
    local.scan()
    files_only = score(local, billed)
    spans = Batch()
    for path in recorded.exports(runs):
        spans.extend(read_export(path.read_bytes(), "json", Origin(), READERS).batch)
    local.pipeline.take(spans)
    expected = [str(len(billed)), *score(local, billed), *files_only]
    assert accuracy_row(ENGLISH, "CodeBuddy")[:5] == expected
    ((reported,),) = local.rows("SELECT sum(credits) FROM calls WHERE counted")
    due = sum(call["credits"] or 0 for call in billed)
    assert f"{reported:.2f} are reported, and {due:.2f} were billed" in ENGLISH


class NewUser:
    """Has Python, git and one CodeBuddy transcript, and opens a new terminal for each command."""

    def __init__(self, root):
        self.home, self.folder, self._port = root / "home", root, free_port()
        lines = [samples.line("first", 1000, 50), samples.line("second", 2000, 70, at=5000)]
        samples.write_transcript(self.home, lines)
        self.env = {name: value for name, value in os.environ.items() if REGISTRY.fullmatch(name)}
        python = Path(sys.base_prefix, "bin")
        self.env |= {"HOME": str(self.home), "PATH": f"{python}:{os.defpath}", "EDITOR": "true"}
        self.env |= {"PIP_COMPILE": "false"}  # Compiling is most of an install's time.
        # The usual ports may be those of a real sidecar.
        self.env |= {"BUDDYLEDGER_HTTP_PORT": str(self._port)}
        self.env |= {"BUDDYLEDGER_GRPC_PORT": str(free_port())}

    def run(self, command, **variables):
        """Answers yes to every question."""
        done = subprocess.run(
            ["sh", "-c", command],
            cwd=self.folder,
            env=self.env | variables,
            input="y\n" * 10,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    def _request(self, path, body=None):
        url = f"http://127.0.0.1:{self._port}{path}"
        with urlopen(Request(url, body, {"Content-Type": "application/json"}), timeout=60) as reply:
            return reply.read()

    @contextmanager
    def serving(self, command):
        """The sidecar serves its page, and takes a span of a known call and one of a new call."""
        process = subprocess.Popen(["sh", "-c", f"exec {command}"], cwd=self.folder, env=self.env)

        def page():
            assert process.poll() is None
            try:
                return self._request("/")
            except OSError:
                return None

        try:
            assert b"<html" in eventually(page)
            spans = samples.stream_span("first", 1000, 50), samples.stream_span("third", 400, 9)
            self._request("/v1/traces", json.dumps(samples.export(*spans)).encode())
            yield
        finally:
            process.terminate()
            process.wait(60)

    def total(self):
        total = json.loads(self.run(".venv/bin/buddyledger --json"))["total"]
        return total["calls"], total["input_tokens"], total["output_tokens"]


@pytest.mark.installs
def test_every_command_works_in_order_from_a_fresh_clone(tmp_path):
    user = NewUser(tmp_path)
    (user.home / ".codex").mkdir()
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    user.folder = tmp_path / "clone"
    install, *others = commands((user.folder / "README.md").read_text("utf-8"))
    assert "3,120" in user.run(install)
    codex = user.home / ".codex" / "config.toml"
    user.env["PATH"] = f"{tmp_path / 'bin'}:{user.env['PATH']}"  # No real service is installed.
    with ExitStack() as running:
        running.enter_context(systemd.stand_in(tmp_path / "bin", user.home))
        for command in others:
            if "pytest" in command:  # .ci/run runs all of them with this command.
                assert " passed" in user.run(command, PYTEST_ADDOPTS="tests/test_readme.py")
            elif command.endswith(" serve"):
                running.enter_context(user.serving(command))
            else:
                user.run(command)
            if command.endswith(" setup"):
                assert "[otel]" in codex.read_text("utf-8")
    assert not codex.exists()
    assert user.total() == (3, 3400, 129)


@pytest.mark.installs
def test_an_install_from_a_git_url_counts_files_and_exports_outside_the_checkout(tmp_path):
    user = NewUser(tmp_path)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    user.run(f"python3 -m venv .venv && .venv/bin/pip install 'git+{ROOT.as_uri()}@{head}'")
    assert user.total() == (2, 3000, 120)
    with user.serving(".venv/bin/buddyledger serve"):
        assert user.total() == (3, 3400, 129)
    (line,) = re.findall(r"eval .*", user.run(".venv/bin/buddyledger setup codebuddy --print"))
    assert "function" in user.run(f"{line}; type codebuddy")
