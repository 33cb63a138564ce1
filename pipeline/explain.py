"""Why a call is what it is: its observations, reconciled again to see what each gave."""

from datetime import UTC, datetime

import msgspec

from buddyledger.dedupe import Joined
from buddyledger.dedupe.evidence import Evidence
from buddyledger.dedupe.origins import origins
from buddyledger.dedupe.precedence import PRECEDENCE, rank
from buddyledger.internal.i18n import _
from buddyledger.model.counts import Counts
from buddyledger.model.errors import UserError
from buddyledger.model.policy import Policy
from buddyledger.model.records import SOURCES, Observation
from buddyledger.reports import Connection, calls
from buddyledger.reports.calls import Call, Rate
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.store.engine import literals
from buddyledger.store.rows import TIMES, select_observations

COUNTS = Counts.__struct_fields__


class Record(msgspec.Struct):
    """One observation of the call."""

    observation: Observation
    superseded: bool  # It was revised later in its file.

    def columns(self) -> dict[str, object]:
        """Its fields and counts, named as a call's are."""
        row = msgspec.structs.asdict(self.observation)
        row |= msgspec.structs.asdict(row.pop("counts"))
        started, ended = self.observation.started_at, self.observation.ended_at
        row["duration_ms"] = ended - started if started and ended else None
        for name in TIMES:
            moment = row[name] and datetime.fromtimestamp(row[name] / 1000, UTC)
            row[name] = moment and moment.replace(tzinfo=None)
        return row | {"superseded": self.superseded}


class Explanation(msgspec.Struct):
    call: Call
    observations: list[Record]
    origins: dict[str, int | None]  # For each field, the observation that gave it, counted from 1.
    covered: list[Call]  # For a total's remainder, the known calls that were taken from it.
    forgotten_tokens: int
    rate: Rate | None


class Claim(msgspec.Struct, frozen=True):
    """The counts that one source gave for a call."""

    source: str
    input_tokens: int | None
    output_tokens: int | None


def _evidence_for(db: Connection, call: Call, policy: Policy) -> tuple[Evidence, Policy]:
    """The call's observations, and a policy that ranks them even if their source is now off."""
    related = select_observations(db, f"call_key IN ({literals(call.keys)})")
    results = Joined(related, policy).calls()
    # The lake, or a sidecar with other settings, may have joined them in another way.
    evidence = next(
        (evidence for again, evidence in results if again.call_id == call.call_id),
        Evidence(call.call_id, related, []),
    )
    return evidence, policy._replace(sources=(*policy.sources, *SOURCES))


def claims_about(db: Connection, call: Call, policy: Policy) -> list[Claim]:
    """The different counts that the sources gave for a call, the most trusted first."""
    claims = (
        Claim(o.source, o.counts.input_tokens, o.counts.output_tokens)
        for o in rank(*_evidence_for(db, call, policy)).counts
        if o.counts.input_tokens is not None or o.counts.output_tokens is not None
    )
    return list(dict.fromkeys(claims))


def explain(db: Connection, selection: Selection, call: Call, policy: Policy) -> Explanation:
    """A call's observations, and which gave each field. The call itself is not computed again."""
    evidence, policy = _evidence_for(db, call, policy)
    ranking = rank(evidence, policy)
    ranked = ranking.labels
    records = {id(o): Record(o, superseded=False) for o in ranked}
    records |= {id(o): Record(o, superseded=True) for o in evidence.superseded}
    numbers = {key: number for number, key in enumerate(records, 1)}
    gave = origins(evidence, policy) if evidence.current else {}
    covered = calls.covered_by(db, selection, call, {o.turn_id for o in ranked if o.turn_id})
    return Explanation(
        call,
        list(records.values()),
        {name: numbers.get(id(gave.get(name))) for name in PRECEDENCE if hasattr(call, name)},
        covered,
        _forgotten_tokens(call, ranking.counts, covered),
        calls.rate_of(db, call),
    )


def _forgotten_tokens(call: Call, by_trust: list[Observation], covered: list[Call]) -> int:
    """What a turn's total has lost to calls that are gone. Their tombstones are not published."""
    if call.match != "remainder" or not by_trust:
        return 0
    stored = sum(row.total_tokens or 0 for row in (call, *covered) if not row.partial)
    return max((by_trust[0].counts.total_tokens or 0) - stored, 0)


def explain_id(
    db: Connection, preferences: Preferences, policy: Policy, name: str
) -> Explanation | list[Call]:
    """The evidence for the one call that an id names, or else all the calls that it names."""
    sessions = calls.find_sessions(db, name)
    matches = calls.find_calls(db, Selection(preferences), name)
    if len(matches) == 1 and not sessions:
        return explain(db, Selection(preferences), matches[0], policy)
    if sessions:
        matches += calls.list_calls(db, Selection(preferences, filters={"session": sessions}))
    if not matches:
        raise UserError(
            _("No call or session has the id {name!r}. Try `buddyledger report --calls`.").format(
                name=name
            )
        )
    return list({call.call_id: call for call in matches}.values())
