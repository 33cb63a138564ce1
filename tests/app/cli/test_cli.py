import codecs
import os
import shutil
import subprocess

import pytest

from buddyledger.app.config.loading import load
from buddyledger.model.errors import UserError
from support.product import COMMAND
from support.samples import line, write_transcript


@pytest.fixture
def settings_from(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("BUDDYLEDGER_")]:
        monkeypatch.delenv(name)

    def read(content, **flags):
        path = tmp_path / "我的 设置.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load({"config": str(path)} | flags)

    return read


def test_a_flag_beats_a_variable_which_beats_the_file(settings_from, monkeypatch):
    monkeypatch.setenv("BUDDYLEDGER_HTTP_PORT", "2")
    monkeypatch.setenv("BUDDYLEDGER_GRPC_PORT", "2")
    monkeypatch.setenv("BUDDYLEDGER_ALIASES", "{fast = 'hy3'}")
    found = settings_from("cycle_day = 9\nhttp_port = 1\ngrpc_port = 1", grpc_port="3")
    assert (found.cycle_day, found.http_port, found.grpc_port) == (9, 2, 3)
    assert found.aliases == {"fast": "hy3"}


def test_settings_saved_by_notepad_read_like_clean_ones(settings_from, tmp_path):
    found = settings_from(codecs.BOM_UTF8 + "codebuddy_roots = ['工作 配置']\r\n".encode())
    assert found.codebuddy_roots == (str(tmp_path / "工作 配置"),)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# 备注".encode("gbk"), "not UTF-8"),
        ("cycle_day = 1".encode("utf-16"), "not UTF-8"),
        (r'data_dir = "D:\new\tools"', "single quotes"),
        (r'data_dir = "C:\Users\me"', "single quotes"),
        ("timzone = 'UTC'", "Did you mean timezone"),
        ("timezone = 'Mars/Base'", "not a time zone"),
        ("cycle_day = 32", "cycle_day"),
        ("trust = ['spans']", "trust"),
        ("currency_rate = 7", "needs a currency"),
        ("[[prices]]\nmodel = 'a'\ninput = 1", "output"),
        ("[[prices]]\ninput = nan\noutput = 1", "input"),
        ("[[prices]]\ninput = 1\noutput = 1\ncurrency = 'CNY'", "currency"),
        ("keep_attributes = ['model']", "new column"),
    ],
)
def test_a_mistake_in_the_settings_is_named(settings_from, content, cause):
    with pytest.raises(UserError, match=cause):
        settings_from(content)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--since", "01/02/2026"], "not a date"),
        (["--since", "2026-02", "--until", "2026-01"], "empty"),
        (["--by", "colour"], "Choose from"),
        (["--config", "absent.toml", "scan"], "absent.toml"),
        (["scan", "--data-dir", "config.toml"], "cannot be the data folder"),
        (["reprot"], "No such command"),
        (["sql", "SELEC 1"], "syntax error"),
        (["sql", "DROP VIEW calls"], "only reads"),
        (["sql", "SELECT 1; COPY calls TO 'out.csv'"], "only reads"),
        (["sql", "FROM read_text('config.toml')"], "Permission"),
        (["env", "--endpoint", "http://127.0.0.1@example.com"], "must be a URL"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(product, args, cause):
    assert cause in product.refusal(*args)


def test_an_option_of_the_default_command_may_have_a_commands_name_as_its_value(product):
    write_transcript(product.home, [line("a", cwd="/srv/service")])
    for before in ([], ["--timezone", "UTC"]):
        assert len(product.json(*before, "--calls", "--project", "service")["rows"]) == 1
    assert "Total" in product.run("--timezone", "UTC")


def test_a_query_that_fails_republishes_nothing(product):
    product.run("scan")
    before = sorted((product.data / "published").iterdir())
    product.refusal("sql", "SELECT error('no')")
    assert sorted((product.data / "published").iterdir()) == before


def test_sql_prints_numbers_as_numbers_and_any_type(product):
    query = """SELECT sum(1::BIGINT) AS a, 1.5::DECIMAL(9, 2) AS a, 'nan'::DOUBLE AS b,
        [TIMESTAMPTZ '2026-01-01 00:00:00+00'] AS c, {'d': DATE '2026-01-01'} AS d"""
    assert product.sql(query) == [
        {"a": 1, "a_2": 1.5, "b": None, "c": ["2026-01-01 00:00:00+00"], "d": {"d": "2026-01-01"}}
    ]
    assert "call_id" in product.run("sql", "DESCRIBE calls")


@pytest.mark.skipif(not shutil.which("bash") or os.name == "nt", reason="needs bash")
def test_in_bash_completion_works(product):
    script = f"""
        PATH='{os.path.dirname(COMMAND)}':$PATH
        eval "$(buddyledger completion bash)"
        for words in "cov" "report --unit po"; do
            COMP_WORDS=(buddyledger $words); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); COMPREPLY=()
            _buddyledger_completion buddyledger; echo "${{COMPREPLY[@]}}"
        done
    """
    shown = subprocess.check_output(["bash", "-c", script], env=product.env, text=True)
    assert shown.split() == ["coverage", "points"]
