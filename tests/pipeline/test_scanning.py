"""`Scanner.listed` spares a request its scan, so it names a listing only while all is stored."""

import pytest

from buddyledger.clients import CLIENTS
from buddyledger.localsources.discovery import discover
from buddyledger.localsources.roots import find_roots
from support.samples import line, write_transcript


@pytest.fixture
def roots(local):
    write_transcript(local.home, [line("a")])
    return find_roots(CLIENTS, {}, local.home)


def test_a_file_that_was_away_during_the_scan_is_still_to_be_read(local, roots):
    listing = discover(local.pipeline.config.places(roots))
    away = local.home.rename(local.home.with_name("away"))
    *_, progress = local.pipeline.scan(roots, listing)
    away.rename(local.home)
    assert discover(local.pipeline.config.places(roots)).key() == listing.key()
    assert (local.pipeline.scanner.listed, progress.diagnostics) == (None, 1)
    assert (local.scan().diagnostics, local.diagnostics()) == (0, [])
    assert (local.pipeline.scanner.listed, local.counts()) == (listing.key(), [(100, 10)])


def test_no_listing_is_named_while_a_scan_reads_files(local, roots):
    local.scan()
    write_transcript(local.home, [line("a"), line("b")])
    scan = local.pipeline.scan(roots)
    next(scan)
    scan.close()
    assert local.pipeline.scanner.listed is None
