"""A plugin for a client that the product has never heard of. Its input is a running total."""

import msgspec

from buddyledger import sdk


class Line(msgspec.Struct):
    id: str
    at: int
    cwd: str
    read_so_far: int
    written: int
    said: str = ""


class Totals(msgspec.Struct):
    read: int = 0


class Diary:
    def __init__(self, file, totals):
        self.file, self.totals = file, totals

    def take(self, text):
        line = sdk.decode(msgspec.json.Decoder(Line), text)
        counts = sdk.Counts(line.read_so_far - self.totals.read, line.written)
        self.totals.read = line.read_so_far
        found = sdk.Observation("transcript", sdk.request_key(line.id, ""), line.at, counts)
        found.folder, found.project = sdk.read_workplace(line.cwd)
        self.file.keep(found)


def read_span(span):
    start, end = sdk.read_interval(span)
    counts, _ = sdk.read_counts(span.attributes)
    times = {"started_at": start, "ended_at": end, "status": "ok"}
    yield sdk.Observation("span", sdk.key_of(span.span_id), start, counts, **times)


def is_diary(names):
    return names[-1].endswith(".diary")


DIARY = sdk.Format(
    "diary", "transcript", "diary file", ("otter",), "days", is_diary, "lines", Diary, Totals
)
DEN = sdk.RootKind("otter", "otter", "More dens.", "a den", lambda _, home: [home / ".otter"])
CLIENT = sdk.Client(
    "otter",
    products=(sdk.Product("otter", "Otter"),),
    roots=(DEN,),
    formats=(DIARY,),
    spans=sdk.SpanReader(lambda span: span.name.startswith("otter."), read_span),
    settings_file=sdk.SettingsFile(
        "otter",
        lambda _, home: home / ".otter" / "settings.json",
        "json",
        (sdk.telemetry(lambda situation: {("export",): situation.url}),),
    ),
    remedies={"bad_shape": "Ask the otter."},
)
