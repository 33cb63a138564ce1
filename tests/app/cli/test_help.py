"""What a new user reads first."""

import pytest
from click.testing import CliRunner

from buddyledger.app.cli.group import COMMANDS, cli


def help_of(*command):
    done = CliRunner().invoke(cli, [*command, "--help"], terminal_width=78)
    assert done.exit_code == 0, done.output
    return done.output


@pytest.mark.parametrize("command", [(), ("service",), ("token",)])
def test_no_summary_of_a_command_is_cut_short(command):
    summaries = help_of(*command).partition("Commands:")[2].splitlines()
    assert summaries and [line for line in summaries if line.endswith("...")] == []


def test_the_lake_stays_out_of_the_other_commands_help():
    assert [name for name in COMMANDS if "lake" in help_of(name)] == ["mirror"]
