"""Rules 2 and 3: which observations name the same call, and which of them still stand."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from buddyledger.usage.fields import key_of
from buddyledger.usage.records import Observation


class Evidence(msgspec.Struct, gc=False):
    """Everything known about one call."""

    call_id: str
    standing: list[Observation]  # Best copy first within each source.
    superseded: list[Observation]  # Revised by a later record of the same file.
    pairing: str | None = None  # How a generation joined.
    generation_key: str | None = None


def gather(observations: Iterable[Observation]) -> list[Evidence]:
    by_key: dict[str, list[Observation]] = defaultdict(list)
    for observation in observations:
        by_key[observation.call_key].append(observation)
    found = []
    for key, named in by_key.items():
        if len(named) == 1:
            found.append(Evidence(key, named, []))
            continue
        distinct = list({observation.observation_id: observation for observation in named}.values())
        for position, (product, own) in enumerate(_by_product(distinct)):
            found.append(_rank(key_of(key, product) if position else key, own))
    return found


def _by_product(named: list[Observation]) -> list[tuple[str, list[Observation]]]:
    """Transcripts of different products stay apart. The rest joins the one it resembles most."""
    local: dict[str, list[Observation]] = defaultdict(list)
    others: list[Observation] = []
    # A file has the product that it was last read as.
    product_of = {o.file_key: o.product or "" for o in sorted(named, key=_position_in_file)}
    for observation in named:
        is_local = observation.source == "transcript"
        (local[product_of[observation.file_key]] if is_local else others).append(observation)
    products = sorted(local.items()) or [("", [])]

    def resemblance(own: list[Observation]) -> tuple[bool, bool]:
        return (
            any(a.session_id == b.session_id for a in own for b in others),
            any(a.counts.totals == b.counts.totals for a in own for b in others),
        )

    max((own for _, own in products), key=resemblance).extend(others)
    return products


def _rank(call_id: str, named: list[Observation]) -> Evidence:
    latest: dict[str, Observation] = {}
    superseded = []
    for observation in sorted(named, key=_position_in_file):
        place = observation.file_key or observation.observation_id
        if earlier := latest.get(place):
            superseded.append(earlier)
        latest[place] = observation
    outdated = {observation.counts.totals for observation in superseded}
    traced = {o.session_id for o in named if o.source == "span"}

    def merit(o: Observation) -> tuple[object, ...]:
        # Content only: file times and the order of arrival must never choose between copies.
        return (
            o.counts.total_tokens is None,
            o.counts.totals in outdated,
            -(o.counts.total_tokens or 0),
            msgspec.structs.astuple(o.counts).count(None),
            o.session_id not in traced,
            o.observed_at,
            o.session_id or "~",
            o.project or "~",
            repr((o.counts, o.credits, o.model, o.host_app, o.machine)),
            o.observation_id,
        )

    return Evidence(call_id, sorted(latest.values(), key=merit), superseded[::-1])


def _position_in_file(o: Observation) -> tuple[bool, int, int, str]:
    # A later record without counts does not take back the counts of an earlier one.
    return o.counts.total_tokens is not None, o.revision, o.line or 0, o.observation_id
