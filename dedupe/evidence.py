"""Rules 2 and 3: which observations name the same call, and which of them are current."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from buddyledger.dedupe.repeats import fold, position
from buddyledger.model.keys import key_of
from buddyledger.model.records import SOURCES, TELEMETRY, Call, Observation
from buddyledger.model.tombstones import Tombstone

_RANKS = {source: rank for rank, source in enumerate(SOURCES)}


class Evidence(msgspec.Struct, gc=False):
    """Everything known about one call."""

    call_id: str
    current: list[Observation]  # Each record's last version. Within a source, the best copy first.
    superseded: list[Observation]  # Earlier versions of those records, and other machines' copies.
    pairings: tuple[str, ...] = ()  # The rules by which records under other keys joined.
    tombstones: tuple[Tombstone, ...] = ()  # If it paired with any, the call is forgotten.
    owner: int = 0  # A sender's number, or UNOWNED.
    copy_keys: tuple[str, ...] = ()  # The keys under which another owner sent the same call.
    sent_by: tuple[int, ...] = ()  # Of unowned records: the owners who sent them too.


Result = tuple[Call, Evidence]


def stated_totals(call: Call, evidence: Evidence) -> tuple[int | None, int | None]:
    """A call's input and output. For a turn or a session, the whole total and not its remainder."""
    return (call if call.grain == "call" else evidence.current[0]).counts.totals


def authority(observation: Observation) -> tuple[bool, int]:
    """A sort key: the client knows its own call best, and only its files name a product."""
    return observation.client is None, _RANKS[observation.source]


def gather(observations: Iterable[Observation], owner: int = 0) -> list[Evidence]:
    """Join those of an owner's observations that have the same key."""
    by_key: dict[str, list[Observation]] = defaultdict(list)
    for observation in observations:
        by_key[observation.call_key].append(observation)
    found = []
    for key, named in by_key.items():
        if len(named) == 1:
            found.append(Evidence(key, named, [], (), (), owner))
            continue
        for number, (product, own) in enumerate(_by_product(fold(named))):
            found.append(_rank(key_of(key, product) if number else key, own, owner))
    return found


def _by_product(named: list[Observation]) -> list[tuple[str, list[Observation]]]:
    """Files of different products stay apart. The rest joins the one that it resembles most."""
    if len({o.product for o in named if o.file_key}) <= 1:
        return [("", named)]
    local: dict[str, list[Observation]] = defaultdict(list)
    others: list[Observation] = []
    # A file has the product that it was last read as.
    product_of = {o.file_key: o.product or "" for o in sorted(named, key=position)}
    for observation in named:
        file_key = observation.file_key
        (local[product_of[file_key]] if file_key else others).append(observation)
    products = sorted(local.items())

    def resemblance(own: list[Observation]) -> tuple[bool, bool]:
        sessions, totals = {o.session_id for o in own}, {o.counts.totals for o in own}
        return (
            any(o.session_id in sessions for o in others),
            any(o.counts.totals in totals for o in others),
        )

    max((own for _, own in products), key=resemblance).extend(others)
    return products


def _rank(call_id: str, named: list[Observation], owner: int) -> Evidence:
    # Only one machine's files have an order in which a record revises an earlier one.
    latest: dict[tuple[object, str | None, str | None], Observation] = {}
    superseded = []
    for o in sorted(named, key=position):
        place = o.record if o.file_key else o.observation_id, o.machine, o.sender
        if earlier := latest.get(place):
            superseded.append(earlier)
        latest[place] = o
    outdated = {observation.counts.totals for observation in superseded}
    reported = {o.session_id for o in named if o.source in TELEMETRY}

    def merit(o: Observation) -> tuple[object, ...]:
        # Content only: file times and the order of arrival must never choose between copies.
        return (
            o.counts.total_tokens is None,
            o.counts.totals in outdated,
            -(o.counts.total_tokens or 0),
            o.format != o.source,  # A source's main format knows more than one that repeats it.
            msgspec.structs.astuple(o.counts).count(None),
            o.copied_into is not None,
            o.session_id not in reported,
            o.observed_at,
            o.session_id or "~",
            o.project or "~",
            repr((o.counts, o.credits, o.model, o.host_app, o.machine)),
            o.observation_id,
            o.sender or "",
        )

    best: dict[object, Observation] = {}
    copies = []
    for (record, _, _), o in sorted(latest.items(), key=lambda item: merit(item[1])):
        if best.setdefault(record, o) is not o:
            copies.append(o)
    return Evidence(call_id, list(best.values()), copies + superseded[::-1], (), (), owner)
