"""A client that the product has never heard of. Run this in place of `buddyledger`."""

import msgspec

from buddyledger.clients import CLIENTS
from buddyledger.model.keys import key_of, request_key
from buddyledger.model.records import Observation
from buddyledger.sdk import otlp
from buddyledger.sdk.client import Client, Format, Product, RootKind, SpanReader
from buddyledger.sdk.folders import read_workplace
from buddyledger.sdk.jsontext import decode
from buddyledger.usage import Counts


class Line(msgspec.Struct):
    id: str
    at: int
    cwd: str
    read_so_far: int
    written: int


class Totals(msgspec.Struct):
    read: int = 0


class Diary:
    def __init__(self, file, totals):
        self.file, self.totals = file, totals

    def take(self, text):
        line = decode(msgspec.json.Decoder(Line), text)
        counts = Counts(line.read_so_far - self.totals.read, line.written)
        self.totals.read = line.read_so_far
        found = Observation(
            "transcript", request_key(line.id, ""), line.at, counts, id_kind="otter"
        )
        found.product = self.file.root.product
        found.folder, found.project = read_workplace(line.cwd)
        self.file.keep(found)


def read_span(span):
    start, end = otlp.read_interval(span)
    counts, _ = otlp.read_counts(span.attributes)
    times = {"started_at": start, "ended_at": end, "status": "ok"}
    yield Observation("span", key_of(span.span_id), start, counts, product="otter", **times)


def is_diary(names):
    return names[-1].endswith(".diary")


OTTER = Client(
    "otter",
    products=(Product("otter", "Otter"),),
    roots=(RootKind("otter", "otter", "More dens.", "a den", lambda _, home: [home / ".otter"]),),
    formats=(
        Format(
            "diary",
            "transcript",
            "diary file",
            ("otter",),
            "days",
            is_diary,
            "lines",
            Diary,
            Totals,
        ),
    ),
    spans=SpanReader(lambda span: span.name.startswith("otter."), read_span),
    remedies={"bad_shape": "Ask the otter."},
)

if __name__ == "__main__":
    CLIENTS.insert(0, OTTER)
    from buddyledger.app.cli.main import main

    main()
