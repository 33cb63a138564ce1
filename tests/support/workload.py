"""A seeded home and its exports, with the store that an undisturbed run makes of them."""

import json
import random
import re
import threading
from contextlib import contextmanager

import duckdb

from buddyledger.model.fields import DAY_MS
from buddyledger.store.published.reader import open_published
from support.log_exports import logs
from support.samples import (
    START,
    attributes,
    export,
    generation,
    line,
    long_id,
    stream_span,
    write_trace,
    write_transcript,
)

_FILE_GONE = re.compile("No such file|No files found")


def make(home, sessions, calls_each):
    """Write the files. Returns each export's signal and body, after the id of the call in it."""
    rng, exports = random.Random(0), []
    for session in range(sessions):
        lines, generations = [], []
        for number in range(calls_each):
            name, at = f"{session}-{number}", session * 9 * DAY_MS + number * 5000
            counts = rng.randint(1000, 90_000), rng.randint(10, 2000)
            # Each source misses some calls that the others have.
            if number % 7:
                lines.append(line(name, *counts, at=at + 1100, sessionId=f"s{session}"))
            if number % 5:
                generations.append(generation(name, *counts, at=at))
            if number % 10 == 0:
                span = export(stream_span(name, *counts, at=at + 9))
                exports.append((long_id(name), "traces", json.dumps(span).encode()))
            if number % 40 == 0:
                event = logs(_model_call_event(name, *counts, at=at))
                exports.append((name, "logs", json.dumps(event).encode()))
        write_transcript(home, [*lines, "a bad line"], f"s{session}")
        write_trace(home, generations, f"trace_{session}")
    return exports


def _model_call_event(name, input_tokens, output_tokens, at):
    """Another agent's call, which only its log record tells of. Its session is its id."""
    values = {"event.name": "gemini_cli.api_response", "session.id": name, "model": "hy3"}
    values |= {"input_token_count": input_tokens, "output_token_count": output_tokens}
    return {"timeUnixNano": str((START + at) * 10**6), "attributes": attributes(values)}


def snapshot(product):
    """The size and a hash of what each published table holds."""
    tables = {
        "calls": "FROM calls",
        "observations": "SELECT * EXCLUDE (arrival) FROM observations",
        "diagnostics": "FROM diagnostics",
    }
    with open_published(product.data / "published") as db:
        return {
            name: db.execute(f"SELECT count(*), sum(hash(t)) FROM ({query}) AS t").fetchone()
            for name, query in tables.items()
        }


@contextmanager
def watched(product, *, erasing=False):
    """Meanwhile a reader checks every generation it can get: whole, and no call twice.

    `erasing` deletes replaced files at once, so until the block ends a query may find one gone.
    """
    done, faults = threading.Event(), []
    query = """
        SET VARIABLE files = latest();
        SELECT count(*) - count(DISTINCT call_id),
            count(DISTINCT round(cost_points / input_tokens, 3)) > 1,
            coalesce(sum(claimed_tokens), 0)
                - (SELECT coalesce(sum(input_tokens + output_tokens), 0) FROM observations)
        FROM calls
    """

    def read():
        try:
            with open_published(product.data / "published") as db:
                while True:
                    last = done.wait(0.02)
                    try:
                        faults.extend(filter(any, db.execute(query).fetchall()))
                    except duckdb.IOException as error:
                        if last or not (erasing and _FILE_GONE.search(str(error))):
                            raise
                    if last:
                        return
        except Exception as error:
            faults.append(error)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield
    finally:
        done.set()
        reader.join()
    assert not faults, faults
