"""`setup` in this process, with a throwaway home and no other variable."""

import json
import os
from types import SimpleNamespace

import pytest

from buddyledger.app.cli.commands import setup as command
from buddyledger.app.config import locations
from buddyledger.app.config.loading import load
from buddyledger.app.setup import installed, shells
from buddyledger.app.setup.plans import Plan
from buddyledger.app.setup.status_command import status_command
from buddyledger.model.errors import UserError
from buddyledger.sdk.setup import Change
from support.machine import FILES, THEIRS

OWN_LINE = {"statusLine": {"type": "command", "command": "my-line"}}


def test_each_client_gets_its_values_with_prompts_off(machine):
    machine.setup("--yes", *FILES)
    assert machine.values("claude-code") == {
        "statusLine": {"type": "command", "command": status_command(load({}))},
        "env": {
            "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
            "OTEL_LOGS_EXPORTER": "otlp",
            "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL": "http/protobuf",
            "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": f"{machine.url}/v1/logs",
            "OTEL_LOG_USER_PROMPTS": "0",
        },
    }
    target = {"endpoint": f"{machine.url}/v1/logs", "protocol": "binary"}
    assert machine.values("codex")["otel"] == {
        "exporter": {"otlp-http": target},
        "log_user_prompt": False,
        "tool_result": {"max_bytes": 0},
    }
    export = {"enabled": True, "otlpEndpoint": machine.url, "otlpProtocol": "http"}
    for client in ("gemini-cli", "qwen-code"):
        assert machine.values(client) == {"telemetry": export | {"logPrompts": False}}
    machine.setup("--undo", "--yes")
    assert list(machine.home.iterdir()) == []


SAVED = [
    ("claude-code", ""),
    ("claude-code", "{ }"),
    ("claude-code", '{"env": null}'),
    ("claude-code", '{\n\t"env": {"KEY": "sk-mine", "OTEL_LOG_USER_PROMPTS": "1"}\n}'),
    ("claude-code", '{"env": {"OTEL_LOGS_EXPORTER": "none", "OTEL_LOG_TOOL_DETAILS": 1}}'),
    ("gemini-cli", "// sk-mine"),
    ("gemini-cli", '\ufeff{\r\n  /* 中文 */\r\n  "a": "http://sk-mine" // why\r\n}\r\n'),
    ("gemini-cli", '{\r\n  "a": 1,\n  "b": 1e400\r\n}'),
    (
        "qwen-code",
        '{\n  "telemetry": {\n    "enabled": false, // later\n    "logPrompts": 0\n  }\n}',
    ),
    ("codex", "model = 'sk-mine' # why"),
    ("codex", '\ufeff# 中文\r\na = """x\r\ny"""\r\n[projects."C:\\\\a"]\r\nb = 1\r\n'),
    ("codex", "[otel] # mine\nexporter = 'none' # why\nlog_user_prompt = true\n\n[b]\nc = 1\n"),
    ("codex", "otel.environment = 'dev'\nmodel = 'x'\n[b]\nc = 1\n"),
    ("codex", "otel = { environment = 'dev' }\n"),
    ("codex", f"[otel.trace_exporter.otlp-http]\nendpoint = '{THEIRS}'\nprotocol = 'json'\n"),
    ("codex", "[otel]\na = 1\n[b]\nc = 1\n[otel.tool_result]\nmax_bytes = 9\n"),
    ("codex", "[[skills.config]]\na = 1\n[b]\nc = 1\n[[skills.config]]\na = 2\n"),
]


@pytest.mark.parametrize(("client", "saved"), SAVED)
def test_a_file_keeps_its_content_and_comes_back_to_the_letter(machine, product, client, saved):
    path = machine.file(client, saved)
    assert "sk-mine" not in machine.setup("--yes")
    written = path.read_bytes().decode()
    assert machine.url in written
    for kept in ("sk-mine", "why", "中文", "# mine", "\ufeff", THEIRS):
        assert written.count(kept) == saved.count(kept)
    if saved.count("\r\n") == saved.count("\n") > 0:
        assert written.count("\r\n") == written.count("\n")
    assert "sk-mine" not in (product.data / "setup.json").read_text(encoding="utf-8")

    assert "set up already" in machine.setup("--yes")
    assert path.read_bytes().decode() == written
    old_url = machine.url
    machine.move_sidecar()
    machine.setup("--yes")
    assert path.read_bytes().decode() == written.replace(old_url, machine.url)
    machine.setup("--undo", "--yes")
    assert path.read_bytes().decode() == saved


@pytest.mark.parametrize(("client", "saved"), SAVED)
def test_undo_restores_the_values_after_the_user_has_edited_the_file(machine, client, saved):
    machine.file(client, saved)
    before = machine.values(client)
    machine.setup("--yes")
    machine.move_sidecar()
    machine.setup("--yes")
    path = machine.file(client)
    path.write_bytes(path.read_bytes() + (b"\n# since\n" if client == "codex" else b"\n\n"))
    machine.setup("--undo", "--yes")
    assert machine.values(client) == before
    for kept in ("why", "中文", "# mine"):
        assert path.read_text(encoding="utf-8").count(kept) == saved.count(kept)
    assert client != "codex" or b"# since" in path.read_bytes()


def test_undo_leaves_what_the_user_has_added_or_changed(machine):
    machine.setup("--yes", "claude", "codex")
    machine.edit("claude-code", '"env": {', '"model": "opus", "env": {"MINE": "1",')
    machine.edit("claude-code", 'PROMPTS": "0"', 'PROMPTS": "1"')
    machine.edit("codex", machine.url, THEIRS)
    output = machine.setup("--undo", "--yes")
    assert "otel.exporter stays" in output and "env.OTEL_LOG_USER_PROMPTS stays" in output
    own = {"MINE": "1", "OTEL_LOG_USER_PROMPTS": "1"}
    assert machine.values("claude-code") == {"model": "opus", "env": own}
    target = {"endpoint": f"{THEIRS}/v1/logs", "protocol": "binary"}
    assert machine.values("codex") == {"otel": {"exporter": {"otlp-http": target}}}
    assert "nothing that `setup` wrote" in machine.setup("--undo", "--yes")


def test_it_asks_for_each_client_and_print_changes_nothing(machine, product):
    claude, codex = machine.file("claude-code", "{}"), machine.file("codex", "")
    assert f"{machine.url}/v1/logs" in machine.setup("--print", "--yes")
    assert "use --yes" in machine.setup(code=1)
    assert (claude.read_text(), codex.read_text()) == ("{}", "")
    assert not (product.data / "setup.json").exists()
    machine.setup(answers="n\nn\ny\n")
    assert claude.read_text() == "{}" and machine.url in codex.read_text()
    assert "- otel.exporter" in machine.setup("--undo", "--print")
    machine.setup("--undo", "--yes", "claude-code")
    assert machine.url in codex.read_text()


@pytest.mark.parametrize(
    ("client", "saved", "variables"),
    [
        ("claude-code", {"env": {"OTEL_EXPORTER_OTLP_ENDPOINT": THEIRS}}, {}),
        ("claude-code", {"env": {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": "http://localhost:9"}}, {}),
        ("claude-code", {"env": {"OTEL_LOGS_EXPORTER": "console"}}, {}),
        ("claude-code", {"env": {"OTEL_LOGS_EXPORTER": "otlp"}}, {}),
        ("claude-code", {"env": {"OTEL_METRICS_EXPORTER": "prometheus"}}, {}),
        ("claude-code", {}, {"OTEL_EXPORTER_OTLP_ENDPOINT": THEIRS}),
        ("codex", f"[otel.exporter.otlp-http]\nendpoint = '{THEIRS}'", {}),
        ("codex", f"otel.exporter.otlp-grpc.endpoint = '{THEIRS}'", {}),
        ("codex", "otel.exporter = 'statsig'", {}),
        ("gemini-cli", {"telemetry": {"otlpEndpoint": THEIRS}}, {}),
        ("gemini-cli", {"telemetry": {"otlpEndpoint": "http://[broken"}}, {}),
        ("gemini-cli", {"telemetry": {"target": "gcp"}}, {}),
        ("gemini-cli", {"telemetry": {"outfile": "log.json"}}, {}),
        ("gemini-cli", {"telemetry": {"enabled": True}}, {"BUDDYLEDGER_GRPC_PORT": "14317"}),
        ("gemini-cli", {}, {"GEMINI_TELEMETRY_OTLP_ENDPOINT": THEIRS}),
        ("qwen-code", {}, {"OTEL_EXPORTER_OTLP_ENDPOINT": THEIRS}),
        ("qwen-code", {}, {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": THEIRS}),
        ("qwen-code", {"telemetry": {"otlpLogsEndpoint": THEIRS}}, {}),
    ],
)
def test_an_exporter_that_points_elsewhere_stays(machine, monkeypatch, client, saved, variables):
    saved = saved if client == "codex" else json.dumps(saved | OWN_LINE)
    path = machine.file(client, saved)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    output = machine.setup("--yes")
    assert "Collector" in output and "hunter2" not in output
    machine.setup("--yes", client, code=1)
    assert path.read_text() == saved


def test_codebuddy_gets_no_line_that_would_replace_its_exporter(machine, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", THEIRS)
    assert "buddyledger env" in machine.setup("codebuddy", "--print")
    monkeypatch.setenv("CODEBUDDY_CODE_ENABLE_TELEMETRY", "1")
    output = machine.setup("codebuddy", "--print", code=1)
    assert "Collector" in output and "buddyledger env" not in output


def test_a_variable_that_would_keep_prompts_on_is_named(machine, monkeypatch):
    monkeypatch.setenv("QWEN_TELEMETRY_LOG_PROMPTS", "true")
    assert "QWEN_TELEMETRY_LOG_PROMPTS" in machine.setup("--yes", "qwen", code=1)
    assert not machine.file("qwen-code").exists()


def test_it_follows_the_sidecar_also_from_a_command_that_claude_code_runs(machine, monkeypatch):
    machine.setup("--yes", "claude-code")
    for name, value in machine.values("claude-code")["env"].items():
        monkeypatch.setenv(name, value)
    machine.setup("--yes", "qwen-code")
    machine.move_sidecar()
    machine.setup("--yes", "claude-code", "qwen-code")
    assert machine.url in machine.file("claude-code").read_text()
    assert machine.url in machine.file("qwen-code").read_text()


def test_the_users_own_way_to_the_sidecar_stays(machine):
    machine.file("gemini-cli", '{"telemetry": {"otlpEndpoint": "http://localhost:4317"}}')
    machine.file("codex", "otel.exporter.otlp-grpc.endpoint = 'http://127.0.0.1:4317'\n")
    machine.setup("--yes")
    assert machine.values("gemini-cli")["telemetry"]["otlpProtocol"] == "grpc"
    assert list(machine.values("codex")["otel"]["exporter"]) == ["otlp-grpc"]


@pytest.mark.parametrize(
    ("client", "saved", "cause"),
    [
        ("claude-code", '{"a": 1,}', "not valid JSON"),
        ("claude-code", "// it takes no comments\n{}", "line 1"),
        ("claude-code", "[]", "JSON object"),
        ("claude-code", '{"env": "x"}', "env in"),
        ("gemini-cli", "{} /* open", "not valid JSON"),
        pytest.param("gemini-cli", "[" * 100_000, "not valid JSON", id="deep"),
        ("gemini-cli", "{}".encode("utf-16"), "not UTF-8"),
        ("codex", "a = 1\na = 2\n", "line 2"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_left_alone(machine, client, saved, cause):
    before = machine.file(client, saved).read_bytes()
    machine.file("qwen-code", "{}")
    assert cause in machine.setup("--yes", code=1)
    assert machine.file(client).read_bytes() == before
    assert machine.url in machine.file("qwen-code").read_text()


@pytest.mark.skipif(os.name == "nt", reason="needs file modes and links")
def test_a_link_and_a_mode_are_kept(machine):
    target, link = machine.home / "dotfiles.json", machine.file("claude-code")
    target.write_text("{}")
    link.parent.mkdir()
    link.symlink_to(target)
    target.chmod(0o444)
    assert "read-only" in machine.setup("--yes", code=1)
    assert "nothing that `setup` wrote" in machine.setup("--undo", "--yes")
    target.chmod(0o664)
    machine.setup("--yes")
    assert machine.url in target.read_text()
    machine.setup("--undo", "--yes")
    assert link.is_symlink() and target.read_text() == "{}"
    assert target.stat().st_mode & 0o777 == 0o664
    assert sorted(path.name for path in machine.home.iterdir()) == [".claude", "dotfiles.json"]


def test_an_edit_made_while_the_question_was_open_is_not_lost(machine):
    client, path = installed.named("codex"), machine.file("codex", "")
    plan = Plan(load({}), client, path)
    plan.make(client.settings_file.changes[0], machine.url)
    path.write_text("a = 1")
    with pytest.raises(UserError, match="changed meanwhile"):
        plan.write()
    assert path.read_text() == "a = 1"


def test_clients_are_found_by_command_folder_or_variable(machine, product, monkeypatch):
    assert "No coding agent" in machine.setup()
    (product.root / "bin").mkdir()
    (product.root / "bin" / "codebuddy").touch(0o755)
    (product.root / "bin" / "buddyledger").touch(0o755)
    (product.root / "moved").mkdir()
    monkeypatch.setenv("CODEX_HOME", str(product.root / "moved"))
    output = machine.setup("--yes")
    assert os.name == "nt" or '~/.zshrc: eval "$(buddyledger env)"' in output
    assert (product.root / "moved" / "config.toml").exists()
    monkeypatch.delenv("CODEX_HOME")
    machine.setup("--undo", "--yes")
    assert [*(product.root / "moved").iterdir(), *machine.home.iterdir()] == []


def test_a_product_that_is_switched_off_is_not_offered(machine):
    machine.file("codex", "")
    assert "No coding agent" in machine.setup("--yes", "--disabled-products", "codex")


@pytest.mark.parametrize("client", ["codebuddy", "claude-code"])
def test_a_status_line_is_offered_and_never_replaced(machine, client):
    path = machine.home / f".{client.removesuffix('-code')}" / "settings.json"
    machine.setup("--yes", client)
    assert " statusline --config " in json.loads(path.read_text())["statusLine"]["command"]
    assert "status line is set up already" in machine.setup("--yes", client)
    machine.setup("--undo", "--yes")
    assert not path.exists()
    path.parent.mkdir()
    path.write_text(json.dumps(OWN_LINE))
    assert "has a status line already" in machine.setup("--yes", client)
    assert json.loads(path.read_text())["statusLine"] == OWN_LINE["statusLine"]


def test_the_status_line_names_only_a_folder_that_the_file_does_not(machine, product, monkeypatch):
    product.configure("data_dir = 'restored'")
    assert "--data-dir" in status_command(load({}))
    monkeypatch.delenv("BUDDYLEDGER_DATA_DIR")
    assert "--data-dir" not in status_command(load({}))
    assert "--data-dir" in status_command(load({"data_dir": locations.default_data_dir()}))


def test_the_profile_line_suits_macos_and_an_ipv6_address(machine, monkeypatch):
    monkeypatch.setattr(command, "current_shell", lambda: "bash")
    monkeypatch.setattr(shells, "sys", SimpleNamespace(platform="darwin"))
    output = machine.setup("codebuddy", "--print", "--endpoint", "http://[::1]:4318")
    assert '~/.bash_profile: eval "$(' in output
    assert """buddyledger env --endpoint 'http://[::1]:4318')\"""" in output


def test_bad_arguments_are_refused(machine):
    with pytest.raises(UserError, match="Choose from"):
        machine.setup("cursor")
    with pytest.raises(UserError, match="stay on this machine"):
        machine.setup("codex", "--yes", "--endpoint", "https://hub.example.com")


def test_each_kind_of_change_is_asked_for_by_itself(machine, monkeypatch):
    client = installed.named("claude-code")
    other = Change("theme", "Go dark?", lambda situation: {("ui", "theme"): "dark"})
    file = client.settings_file._replace(changes=(*client.settings_file.changes, other))
    monkeypatch.setattr(installed, "all_clients", lambda: [client._replace(settings_file=file)])
    machine.file("claude-code", "{}")
    machine.setup(answers="n\nn\ny\n")
    assert machine.values("claude-code") == {"ui": {"theme": "dark"}}
    machine.setup(answers="y\nn\n")
    assert machine.values("claude-code").keys() == {"ui", "env"}
    machine.setup("--undo", "--yes")
    assert machine.values("claude-code") == {}
