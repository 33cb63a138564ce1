"""Rule 5: a trace file's generation shares no id with its call, so counts and times pair them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from buddyledger.dedupe.evidence import Evidence
from buddyledger.usage.counts import Counts
from buddyledger.usage.records import Observation

# How long after a generation's end its call may be timed. A permission prompt delays the line.
SAME_COUNTS_SLACK_MS = 600_000
ONE_COUNT_SLACK_MS = 2_000
PASSES = ("counts", "time", "one_count")

# Pass, whether the call failed, distance, the generation's id, the call's id.
_Candidate = tuple[int, bool, int, str, str]


def pair_generations(found: list[Evidence]) -> list[Evidence]:
    """Fold each generation into its call, one to one. The rest stay as they are."""
    generations = {e.call_id: e for e in found if e.standing[0].source == "trace"}
    if not generations:
        return found
    calls = {e.call_id: e for e in found if e.standing[0].source != "trace"}
    index = _Index(calls)
    candidates = [c for generation in generations.values() for c in index.candidates(generation)]
    for number, _, _, generation_id, call_id in sorted(candidates):
        call = calls[call_id]
        if generation_id in generations and not call.pairing:
            generation = generations.pop(generation_id)
            call.standing += generation.standing
            call.superseded += generation.superseded
            call.pairing, call.generation_key = PASSES[number], generation_id
    return [*calls.values(), *generations.values()]


class _Index:
    """The client's observations in time order, under each count that could pair them."""

    def __init__(self, calls: dict[str, Evidence]) -> None:
        self._shelves: dict[object, list[tuple[Observation, Evidence]]] = defaultdict(list)
        entries = [(o, call) for call in calls.values() for o in call.standing if _from_client(o)]
        for entry in sorted(entries, key=lambda entry: entry[0].observed_at):
            given, made = entry[0].counts.totals
            if given is not None:
                self._shelves["input", given].append(entry)
            if made is not None:
                self._shelves["output", made].append(entry)
            if given is None and made is None and entry[0].source == "span":
                self._shelves[None].append(entry)

    def candidates(self, generation: Evidence) -> Iterator[_Candidate]:
        for copy in generation.standing:
            start = copy.observed_at
            end = copy.ended_at or start
            for shelf, slack in (
                (("input", copy.counts.input_tokens), SAME_COUNTS_SLACK_MS),
                (("output", copy.counts.output_tokens), ONE_COUNT_SLACK_MS),
                (None, 0),
            ):
                for other, call in self._between(shelf, start, end + slack):
                    number = _pass(copy, other, call)
                    if number is not None:
                        failed = any(o.status in ("error", "cancelled") for o in call.standing)
                        distance = other.observed_at - start
                        yield number, failed, distance, generation.call_id, call.call_id

    def _between(self, shelf: object, start: int, end: int) -> list[tuple[Observation, Evidence]]:
        entries = self._shelves.get(shelf, [])
        low, high = (
            bisect_left(entries, at, key=lambda entry: entry[0].observed_at)
            for at in (start, end + 1)
        )
        return entries[low:high]


def _from_client(observation: Observation) -> bool:
    return observation.source in ("transcript", "span") and observation.product in (
        "codebuddy",
        "workbuddy",
    )


def _pass(generation: Observation, other: Observation, call: Evidence) -> int | None:
    """The first pass in which these two may pair."""
    if other.known_machine and generation.machine not in (None, other.known_machine):
        return None
    if any(o.source == "transcript" and o.product != generation.product for o in call.standing):
        return None
    counts = other.counts
    if counts.totals == (None, None):
        # The span gives the time. Another of the call's observations may give the counts.
        known = [o.counts for o in call.standing if o.counts.totals != (None, None)]
        if not known:
            return 1
        counts = max(known, key=lambda counts: _agreement(generation.counts, counts))
    agreement = _agreement(generation.counts, counts)
    if agreement == 2:
        return 0
    in_time = other.observed_at <= (generation.ended_at or 0) + ONE_COUNT_SLACK_MS
    return 2 if agreement and in_time else None


def _agreement(a: Counts, b: Counts) -> int:
    return (a.input_tokens == b.input_tokens) + (a.output_tokens == b.output_tokens)
