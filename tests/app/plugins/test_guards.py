"""What a plugin may get wrong, and what that costs."""

import json

import pytest

from buddyledger.app.plugins.declarations import BadClient, check_declaration
from buddyledger.app.plugins.guards import guarded
from buddyledger.clients import CLIENTS
from buddyledger.localsources.discovery import discover, find_places
from buddyledger.localsources.roots import find_roots
from buddyledger.model.errors import UserError
from buddyledger.model.records import SOURCES
from buddyledger.receiver.exports import Origin, Readers, read_export
from support.local import scanned
from support.plugins import OTTER, call, changed, client_of, line, write_diary
from support.product import CANARY
from support.samples import export, span

KEEP = "        self.file.keep(found)"


def read(source, home, cursors=()):
    clients = [guarded(client_of(source))]
    listing = discover(find_places(clients, find_roots(clients, {}, home), SOURCES))
    batch = scanned(listing.files, {cursor.path: cursor for cursor in cursors})
    batch.diagnostics += listing.problems
    assert CANARY not in repr(batch)
    return batch


def outcome(batch):
    return [o.counts.input_tokens for o in batch.observations], [d.code for d in batch.diagnostics]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("CLIENT = sdk.Client(", "CLIENT = 1\n_ = sdk.Client(", "must name"),
        ('Client(\n    "otter"', 'Client(\n    "codex"', "client codex already"),
        ('Product("otter"', 'Product("codex"', "product codex already"),
        ('RootKind("otter"', 'RootKind("sea-otter"', "must match"),
        ('RootKind("otter", "otter"', 'RootKind("otter", "mink"', "none of its products"),
        ('"days", is_diary', '"days", lambda names: True', "lambda"),
        ('"diary", "transcript"', '"diary", "diary"', "unknown source"),
        ('("otter",), "days"', '"otter", "days"', "not among its roots"),
    ],
)
def test_a_declaration_that_would_fail_later_is_refused(old, new, cause):
    with pytest.raises(BadClient, match=cause):
        check_declaration(client_of(changed(old, new)), CLIENTS)


@pytest.mark.parametrize(
    "mistake",
    [
        "found.model = 5",
        "found.call_key = line.id",
        "found.observed_at //= 1000",
        "found.counts = sdk.Counts(-1, 5)",
        "found.counts = sdk.Counts(5, 5, 6)",
        "found.counts = {}",
        "found.product = 'codebuddy'",
        "found.tools = line.said",
        "found.agent = line.said * 100",
        "found.credits = float('nan')",
        "found = None",
    ],
)
def test_a_malformed_observation_costs_only_itself(tmp_path, mistake):
    write_diary(tmp_path, "1", line("a", 0, 7, written=0), line("b", 0, 107))
    batch = read(changed(KEEP, f"        if not line.written: {mistake}\n{KEEP}"), tmp_path)
    assert outcome(batch) == ([100], ["bad_observation"])
    assert batch.diagnostics[0].message.startswith("otter made")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (KEEP, f"        {{}}[line.said] if not line.written else 0\n{KEEP}"),
        (KEEP, f"        self.totals.read = line.written or object()\n{KEEP}"),
        ("    return names[-1]", "    return 1 / int(names[-1][0]) and names[-1]"),
        (
            "DEN =",
            "def stem(paths): return lambda path: 1 / int(path[-7])\n"
            "DIARY = DIARY._replace(context=stem)\nDEN =",
        ),
    ],
)
def test_an_exception_costs_only_its_file(tmp_path, old, new):
    write_diary(tmp_path, "0", line("a", 0, 7, written=0))
    write_diary(tmp_path, "1", line("b", 0, 100))
    batch = read(changed(old, new), tmp_path)
    assert outcome(batch) == ([100], ["client_fault"])
    assert batch.diagnostics[0].message.startswith("the reader of otter failed with")


def test_a_reader_whose_state_has_another_shape_starts_anew(tmp_path):
    write_diary(tmp_path, "1", line("a", 0, 100))
    (cursor,) = read(OTTER, tmp_path).cursors
    cursor.memory = '{"read": "as an earlier version had it"}'
    write_diary(tmp_path, "1", line("a", 0, 100), line("b", 0, 130))
    assert outcome(read(OTTER, tmp_path, [cursor])) == ([100, 30], [])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("    start, end =", "    {}[span.name]\n    start, end =", ([9], ["client_fault"])),
        ("span.name.startswith(", "1 / 0 and span.name.startswith(", ([9], [])),
    ],
)
def test_a_failing_reader_of_spans_leaves_other_programs_alone(old, new, expected):
    other = span("chat", "b", {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 9})
    body = json.dumps(export(call("a", 0, 100), other)).encode()
    readers = Readers([guarded(client_of(changed(old, new))), CLIENTS[-1]])
    assert outcome(read_export(body, "json", Origin(), readers).batch) == expected


def test_a_failing_change_of_settings_is_an_error_that_setup_reports():
    (change,) = guarded(client_of(OTTER)).settings_file.changes
    with pytest.raises(UserError, match="of otter failed with AttributeError"):
        change.values(None)
