import click
from click.shell_completion import get_completion_class

_SHELLS = [name for name in ("bash", "zsh", "fish", "powershell") if get_completion_class(name)]


@click.command("completion")
@click.argument("shell", type=click.Choice(_SHELLS))
def command(shell: str) -> None:
    """Print the script that completes commands and options.

    \b
    Example: eval "$(buddyledger completion bash)"
    """
    root = click.get_current_context().find_root().command
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(root, {}, "buddyledger", "_BUDDYLEDGER_COMPLETE").source())
