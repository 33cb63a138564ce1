"""Forgets calls of a `LocalLedger` as the command would, but by an SQL condition."""

import msgspec

from buddyledger.app.writer import requests
from buddyledger.app.writer.handlers import carry_out
from buddyledger.app.writer.requests import CHOSEN_FILE
from buddyledger.store.staging import staging_folder
from buddyledger.store.tables.forget_queue import CHOSEN


def choose(local, condition="true"):
    local.pipeline.catch_up()
    return local.rows(f"SELECT {CHOSEN} FROM calls WHERE {condition}")


def forgetting_steps(local, chosen):
    with staging_folder(local.settings.folder) as folder:
        (folder / CHOSEN_FILE).write_bytes(msgspec.json.Encoder().encode_lines(chosen))
        yield from carry_out(local.pipeline, requests.Forget(folder.name))


def forget(local, condition="true"):
    *_, reply = forgetting_steps(local, choose(local, condition))
    assert reply.finished and not reply.error
