"""Reading the published files, and having the writer repair them if they are damaged."""

from collections.abc import Callable
from typing import TypeVar

import duckdb

from buddyledger.app.config.settings import Settings
from buddyledger.app.writer import requests
from buddyledger.app.writer.access import Writer
from buddyledger.model.errors import UserError
from buddyledger.store.engine import Connection, first_line
from buddyledger.store.published.reader import DamagedFiles, check_files, open_published

T = TypeVar("T")


def read_local(settings: Settings, query: Callable[[Connection], T]) -> T:
    """Run the query on the published files. If one is damaged, publish them again first."""
    try:
        return _read_published(settings, query)
    except DamagedFiles:
        with Writer(settings) as writer:
            writer.ask(requests.Publish(anew=True))
        return _read_published(settings, query)


def _read_published(settings: Settings, query: Callable[[Connection], T]) -> T:
    with open_published(settings.published, settings.keep_attributes) as db:
        try:
            return query(db)
        except duckdb.Error as error:
            check_files(db)
            raise UserError(first_line(error)) from None
