"""What every page must get right: its anchors, its settings and its commands."""

import re
import tomllib
from pathlib import Path

import click
import pytest

from buddyledger.app.cli.group import cli
from buddyledger.app.config.loading import load

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
COMMAND = re.compile(r"(?:^ *|[`(/]|\$ )buddyledger ([^`|#)\n]*)", re.M)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text_of(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def settings_examples(text):
    """A block that opens with `[otel]` is of Codex's own file, and `[project]` a plugin's."""
    found = (body for language, body in FENCED.findall(text) if language == "toml")
    return [body for body in found if not body.startswith(("[otel]", "[project]"))]


@every_page
def test_anchors_lead_to_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", text_of(page))
    assert [(to, at) for to, at in links if at not in anchors(page.parent / (to or page))] == []


@every_page
def test_a_section_that_shows_settings_says_where_their_file_is(page):
    text = text_of(page)
    for section in filter(settings_examples, re.split(r"^(?=## )", text, flags=re.M)):
        assert "`buddyledger config" in text
        assert "`buddyledger config" in section or "settings.md" in section, section


@every_page
def test_examples_of_settings_load(page, tmp_path):
    for example in settings_examples(text_of(page)):
        (tmp_path / "config.toml").write_text(example, encoding="utf-8")
        settings = load({"config": str(tmp_path / "config.toml")})
        assert all(getattr(settings, key) for key in tomllib.loads(example))


def options_of(words):
    command, context = cli, click.Context(cli)
    for word in words:
        if isinstance(command, click.Group) and word in command.list_commands(context):
            command = command.get_command(context, word)
    if command is cli:
        command = cli.get_command(context, "report")
    return {name for option in command.get_params(context) for name in option.opts}


@every_page
def test_the_options_of_a_command_that_is_shown_exist(page):
    for line in COMMAND.findall(text_of(page).replace("\\\n", "")):
        named = set(re.findall(r"(?<!\S)--[a-z-]+", line))
        assert named <= options_of(line.split()) | {"--version"}, line
