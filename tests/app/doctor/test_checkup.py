import json
import os

import pytest

from support.samples import line, write_transcript

pytestmark = pytest.mark.skipif(os.name == "nt", reason="file modes do not apply on Windows")


def test_doctor_fails_while_others_can_read_a_secret_and_never_prints_it(product):
    product.configure("forward_token = 'bl_secret'")
    product.config.chmod(0o644)
    product.env["BUDDYLEDGER_FORWARD_TOKEN"] = "bl_other"
    done = product.attempt("doctor")
    assert done.returncode == 1 and "bl_" not in done.stdout
    assert "problem Other users can read" in done.stdout and "chmod 600" in done.stdout


@pytest.mark.parametrize(
    ("content", "config_mode", "key_mode", "problems"),
    [
        ("lake_password = 'x'", 0o640, 0o600, 1),
        ("lake_s3_secret = 'x'", 0o604, 0o644, 2),
        ("lake_password = 'x'", 0o600, 0o640, 0),
        ("cycle_day = 2", 0o644, 0o600, 0),
    ],
)
def test_only_a_readable_secret_is_a_problem(product, content, config_mode, key_mode, problems):
    config, key = product.config, product.root / "key.pem"
    for path, mode in ((config, config_mode), (key, key_mode)):
        path.write_text(content)
        path.chmod(mode)
    done = product.attempt("doctor", "--json", "--tls-cert", key, "--tls-key", key)
    found = [finding for finding in json.loads(done.stdout) if "can read" in finding["message"]]
    assert [finding["level"] for finding in found] == ["problem"] * problems


def test_absent_products_take_one_line_and_their_folders_show_only_if_none_is_found(product):
    (product.home / ".local" / "share").mkdir(parents=True, exist_ok=True)
    shown = product.attempt("doctor").stdout
    assert str(product.home / ".codex") in shown and "AppData" not in shown
    write_transcript(product.home, [line(1, 100)])
    shown = product.attempt("doctor").stdout
    assert "No files of WorkBuddy, Claude Code, Codex, Gemini CLI, Qwen Code," in shown
    assert ".codex" not in shown and "editor" not in shown
