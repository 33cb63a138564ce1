import os
import stat
import sys
import time
from collections import Counter
from pathlib import Path

import click

from buddyledger.app.cli import options
from buddyledger.app.config.settings import Settings
from buddyledger.app.plugins.loading import all_clients
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Unwritable, Writer
from buddyledger.app.writer.merging import import_backup
from buddyledger.internal.files import printable
from buddyledger.internal.i18n import _, ngettext
from buddyledger.internal.text import text
from buddyledger.model.errors import UserError
from buddyledger.model.fields import read_label
from buddyledger.model.records import Batch
from buddyledger.pipeline.importing import Importer
from buddyledger.pipeline.ingest import BATCH_RECORDS
from buddyledger.receiver.exports import Readers


@click.command("import")
@options.with_settings()
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@click.option("--product", metavar="NAME", help="The product that saved responses count under.")
@click.option("--model", metavar="NAME", help="The model of responses that do not name one.")
def command(
    settings: Settings, files: tuple[str, ...], product: str | None, model: str | None
) -> None:
    """Read saved exports and responses, or another machine's backup.

    Exports are OTLP. Files may be gzipped, and - is standard input. A folder is a backup.
    Importing twice changes nothing.

    \b
    Example: buddyledger import traces.jsonl.gz reply.sse
    """
    if not files and sys.stdin.isatty():
        raise UserError(_("Name the files to import, or pipe one in."))
    with Writer(settings) as writer:
        run = _Run(writer, settings, read_label(product), read_label(model))
        for file in options.expand_paths(files or ("-",)):
            run.add(file)
        run.store()
        writer.ask(requests.Publish())
    sys.exit(run.refused)


class _Run:
    """Imports files in turn. Small ones share a commit, as one costs more than reading them."""

    def __init__(
        self, writer: Writer, settings: Settings, product: str | None, model: str | None
    ) -> None:
        self._writer, self._settings, self._product, self._model = writer, settings, product, model
        self._readers = Readers(all_clients(), settings.keep_attributes)
        self._batch = Batch()
        self._new: Counter[str] = Counter()
        self._finished: list[tuple[str, Importer]] = []  # Read, but not yet stored.
        self.refused = False

    def add(self, file: str) -> None:
        try:
            if os.path.isdir(file):
                self.store()
                _merge_backup(self._writer, self._settings, file)
            else:
                self._read(file)
        except Unwritable:
            raise
        except (UserError, OSError) as error:
            self.store()
            cause = f"{file}: {error.strerror}." if isinstance(error, OSError) else error
            click.echo(_("Error: {message}").format(message=text(cause)), err=True)
            self.refused = True

    def store(self) -> None:
        """Store what has been read, and tell of each file that is then complete."""
        if self._batch:
            self._new.update(self._writer.ask(requests.Take(self._batch)).new_by_path)
            self._batch = Batch()
        for file, importer in self._finished:
            _tell(file, importer, self._new.pop(importer.name, 0))
        self._finished.clear()

    def _read(self, file: str) -> None:
        name = "standard input" if file == "-" else printable(os.path.abspath(file))
        with open(sys.stdin.fileno() if file == "-" else file, "rb", closefd=file != "-") as stream:
            status = os.fstat(stream.fileno())
            written = status.st_mtime if stat.S_ISREG(status.st_mode) else time.time()
            importer = Importer(
                name, int(written * 1000), self._product, self._readers, self._model
            )
            for batch in importer.batches(stream):
                self._batch.extend(batch)
                if len(self._batch) >= BATCH_RECORDS:
                    self.store()
        self._finished.append((file, importer))


def _merge_backup(writer: Writer, settings: Settings, folder: str) -> None:
    new = import_backup(writer, settings, Path(folder).absolute())
    merged = ngettext("{folder}: {n:,} new observation.", "{folder}: {n:,} new observations.", new)
    click.echo(merged.format(folder=text(folder), n=new))


def _tell(file: str, importer: Importer, new: int) -> None:
    read, skipped, bad = importer.read, importer.skipped, importer.bad_details
    summary = ngettext(
        "{file}: {n:,} observation, {new:,} new.", "{file}: {n:,} observations, {new:,} new.", read
    )
    click.echo(summary.format(file=text(file), n=read, new=new))
    for tally, outcome in (
        (skipped, ngettext("Skipped {n:,} record", "Skipped {n:,} records", skipped.count)),
        (
            bad,
            ngettext(
                "Counted {n:,} call without a detail",
                "Counted {n:,} calls without a detail",
                bad.count,
            ),
        ),
    ):
        if first := tally.first:
            note = (
                _("{outcome}, the first at line {line}: {cause}.")
                if first.line
                else _("{outcome}, the first: {cause}.")
            )
            what = outcome.format(n=tally.count)
            note = note.format(outcome=what, line=first.line, cause=text(first.message))
            click.echo(f"  {note}", err=True)
