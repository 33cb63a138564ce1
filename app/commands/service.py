import click


@click.group("service")
def command() -> None:
    """Keep the sidecar running."""
