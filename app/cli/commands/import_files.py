import os
import stat
import sys
import time

import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.plugins.loading import all_clients
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Unwritable, Writer
from buddyledger.internal.files import printable
from buddyledger.internal.text import counted, text
from buddyledger.model.errors import UserError
from buddyledger.model.fields import read_label
from buddyledger.pipeline.importing import Importer
from buddyledger.receiver.exports import Readers


@click.command("import")
@options.with_settings()
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@click.option("--product", metavar="NAME", help="The product that saved responses count under.")
@click.option("--model", metavar="NAME", help="The model of responses that do not name one.")
def command(
    settings: Settings, files: tuple[str, ...], product: str | None, model: str | None
) -> None:
    """Read saved OTLP exports and saved provider responses.

    Files may be gzipped, and - is standard input. Importing twice changes nothing.

    \b
    Example: buddyledger import traces.jsonl.gz reply.sse
    """
    if not files and sys.stdin.isatty():
        raise UserError("Name the files to import, or pipe one in.")
    refused = False
    with Writer(settings) as writer:
        for file in options.expand_paths(files or ("-",)):
            try:
                _import(writer, settings, file, read_label(product), read_label(model))
            except Unwritable:
                raise
            except (UserError, OSError) as error:
                cause = f"{file}: {error.strerror}." if isinstance(error, OSError) else error
                click.echo(f"Error: {text(cause)}", err=True)
                refused = True
        writer.ask(requests.Publish())
    sys.exit(refused)


def _import(
    writer: Writer, settings: Settings, file: str, product: str | None, model: str | None
) -> None:
    name = "standard input" if file == "-" else printable(os.path.abspath(file))
    with open(sys.stdin.fileno() if file == "-" else file, "rb", closefd=file != "-") as stream:
        status = os.fstat(stream.fileno())
        written = status.st_mtime if stat.S_ISREG(status.st_mode) else time.time()
        readers = Readers(all_clients(), settings.keep_attributes)
        importer = Importer(name, int(written * 1000), product, readers, model)
        read = new = 0
        for batch in importer.batches(stream):
            read += len(batch.observations)
            new += writer.ask(requests.Take(batch)).progress.observations
    click.echo(f"{text(file)}: {counted(read, 'observation')}, {new:,} new.")
    for tally, noun, outcome in (
        (importer.skipped, "record", "Skipped {}"),
        (importer.bad_details, "call", "Counted {} without a detail"),
    ):
        if first := tally.first:
            place = f" at line {first.line}" if first.line else ""
            what = outcome.format(counted(tally.count, noun))
            click.echo(f"  {what}, the first{place}: {text(first.message)}.", err=True)
