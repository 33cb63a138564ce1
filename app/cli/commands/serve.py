import logging
import os
import sys

import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.writer.access import storage_trouble
from buddyledger.internal.escapes import LogFormatter
from buddyledger.internal.i18n import in_english
from buddyledger.model.errors import UserError
from buddyledger.store.ledger import STORAGE_ERRORS


@click.command("serve")
@options.with_settings(
    *("host", "http_port", "grpc_port", "local_port", "tls_cert", "tls_key", "behind_tls_proxy"),
    *("forward", "forward_protocol", "forward_mode", "forward_ca"),
)
def command(settings: Settings) -> None:
    """Run the sidecar, which takes telemetry and serves the page.

    It also follows the clients' files. By default the page is at http://127.0.0.1:4318. It runs
    until you press Ctrl+C. To keep it running, use `buddyledger service install`.

    \b
    Example: buddyledger serve --forward https://hub.example.com:4318
    """
    import asyncio

    # These are meant for CodeBuddy. Here they would redirect, truncate or sample what is sent.
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    from buddyledger.app.sidecar.server import Sidecar

    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("buddyledger").setLevel(logging.INFO)
    # It would quote the bytes of a malformed request, which may be a prompt or a token.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)
    # An export passes between threads, and must not wait long for one that is reconciling.
    sys.setswitchinterval(0.0005)
    flags = click.get_current_context().meta["flags"]
    try:
        with in_english():  # Its log and its replies are the same everywhere.
            asyncio.run(Sidecar(settings, flags).run())
    except STORAGE_ERRORS as error:
        raise UserError(storage_trouble(settings, error)) from None
