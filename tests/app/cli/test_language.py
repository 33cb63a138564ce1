"""Which language the terminal speaks, and what stays English in any."""

import ctypes
import plistlib
import re
import sys
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from buddyledger.app.cli.group import cli
from buddyledger.app.cli.wrapping import wrap
from buddyledger.app.config.language import chosen_language
from buddyledger.internal.i18n import CHINESE, ENGLISH, from_english
from buddyledger.internal.text import width_of
from support.product import eventually, free_port
from support.samples import line, write_transcript

HAN = re.compile("[\u4e00-\u9fff]")


@pytest.fixture
def variables(monkeypatch, tmp_path):
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG", "BUDDYLEDGER_LANGUAGE"):
        monkeypatch.delenv(name, raising=False)

    def assign(**values):
        for name, value in values.items():
            monkeypatch.setenv(name, str(value))

    assign(HOME=tmp_path, USERPROFILE=tmp_path, BUDDYLEDGER_CONFIG=tmp_path / "config.toml")
    return assign


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"LANG": "zh_CN.UTF-8"}, CHINESE),
        ({"LANG": "zh_TW.UTF-8"}, CHINESE),
        ({"LANG": "de_DE.UTF-8"}, ENGLISH),
        ({"LANG": "zh_CN.UTF-8", "LC_MESSAGES": "en_US.UTF-8"}, ENGLISH),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "zh_CN:en"}, CHINESE),
        ({"LC_ALL": "C", "LANGUAGE": "zh_CN"}, ENGLISH),
    ],
)
def test_the_variables_choose_as_for_any_program(variables, given, expected):
    variables(**given)
    assert chosen_language([]) == expected


def test_a_flag_beats_a_variable_the_file_and_the_system_in_turn(variables, tmp_path):
    variables(LANG="en_US.UTF-8")
    (tmp_path / "config.toml").write_bytes(b"\xef\xbb\xbflanguage = 'zh'\r\n")
    assert chosen_language([]) == CHINESE
    assert chosen_language(["--config", str(tmp_path / "absent.toml")]) == ENGLISH
    variables(BUDDYLEDGER_LANGUAGE="auto")
    assert chosen_language([]) == ENGLISH
    assert chosen_language(["why", "--language=zh"]) == CHINESE


@pytest.mark.parametrize(("number", "expected"), [(0x0804, CHINESE), (0x0409, ENGLISH)])
def test_windows_has_its_display_language(variables, monkeypatch, number, expected):
    kernel = SimpleNamespace(GetUserDefaultUILanguage=lambda: number)
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel), raising=False)
    monkeypatch.setattr(sys, "platform", "win32")
    assert chosen_language([]) == expected


def test_macos_has_its_preferred_language(variables, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert chosen_language([]) == ENGLISH
    path = tmp_path / "Library/Preferences/.GlobalPreferences.plist"
    path.parent.mkdir(parents=True)
    preferences = {"AppleLanguages": ["zh-Hans-CN", "en-CN"]}
    path.write_bytes(plistlib.dumps(preferences, fmt=plistlib.FMT_BINARY))
    assert chosen_language([]) == CHINESE


def test_every_help_is_chinese_and_fits(speak):
    speak(CHINESE)
    for name in ["", *cli.list_commands(click.Context(cli))]:
        shown = CliRunner().invoke(cli, [*name.split(), "--help"], terminal_width=78).output
        assert shown.startswith("用法：") and "显示此帮助并退出。" in shown
        prose = [row for row in shown.splitlines() if "buddyledger" not in row]
        assert [row for row in prose if re.search(r"\b(the|The|Show) \w", row)] == []
        assert max(map(width_of, prose)) <= 78


def test_lines_break_between_chinese_characters_but_keep_commands_and_paths():
    sentence = "无法读取 D:\\我的项目\\配置.toml，请运行 `buddyledger doctor` 查看（详情）。" * 3
    for width in range(26, 60):
        lines = wrap(sentence, width, "-> ")
        assert "".join(lines).replace(" ", "") == "->" + sentence.replace(" ", "")
        assert max(map(width_of, lines)) <= width
        assert not any(row.strip()[0] in "，。）" or row[-1] == "（" for row in lines)
        for whole in ("D:\\我的项目\\配置.toml", "`buddyledger doctor`"):
            assert "\n".join(lines).count(whole) == 3


def test_a_sidecars_words_are_translated_with_the_cause_inside_them(speak):
    speak(CHINESE)
    said = (
        "Cannot forward to http://{a}:1: it cannot be reached. Nothing is lost: it is tried again."
    )
    assert from_english(said) == "无法转发到 http://{a}:1：无法连接。数据不会丢失，稍后会重试。"
    assert from_english("A line that nobody marked.") == "A line that nobody marked."


@pytest.mark.slow
def test_json_csv_and_saved_results_keep_their_language(product):
    write_transcript(product.home, [line("a"), line("b", -1)])
    product.run("scan")
    for command in ("report --json", "report --format csv", "doctor --json", "why all --json"):
        english, chinese = (
            product.attempt(*command.split(), "--language", x) for x in ("en", "zh")
        )
        assert english.stdout == chinese.stdout != ""
    assert "Total" in product.run()
    product.env["LANGUAGE"] = "zh_CN"
    assert "合计" in product.run()
    assert "错误：'x' 不是有效的日期" in product.refusal("--json", "--since", "x")


@pytest.mark.slow
def test_a_sidecar_logs_in_english(product):
    write_transcript(product.home, [line("a")])
    product.configure(f"language = 'zh'\nforward = 'http://127.0.0.1:{free_port()}'")
    with product.serving() as sidecar:
        eventually(lambda: "Cannot forward" in sidecar.log)
        assert not HAN.search(sidecar.log)
