"""The query that finds the stored candidates which a new one could pair with.

A stored candidate matters only if a rule admits the two and neither has a nearer partner. That is
one query, however many calls overlap or share their counts. The new candidates are its probes.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from arro3.core import Table

from buddyledger.model.pairing import RULES, SLACK_MS, Candidate, PairingClass, Rule, crosses_owners
from buddyledger.store import rows
from buddyledger.store.arrow import concatenate, table_of, values_of
from buddyledger.store.engine import Connection
from buddyledger.store.search.plan_compaction import Compaction

# The nearest few are enough, unless the search has to go on.
_NEAREST = 8
_Classes = frozenset[tuple[int, PairingClass]]


class _Plan(NamedTuple):
    """A rule that admits a probe's class and a stored class, all by their numbers.

    A side is closed if its first partner has filled a slot of the other side. Then only an earlier
    rule, or a nearer partner under the same one, can pair the two.
    """

    rule: int
    probe: int
    stored: int
    probe_closed: bool
    stored_closed: bool
    any_sender: bool


class Search:
    """One search for rivals. `own` are the probes' pairing classes, and `others` the rivals'.

    With a margin, a rival is also any that near in time, whether or not it has a better partner.
    """

    def __init__(
        self,
        db: Connection,
        own: Mapping[int, PairingClass],
        others: Mapping[int, PairingClass],
        margin_ms: int = 0,
    ) -> None:
        self._db, self._margin_ms = db, margin_ms
        self._compaction = compaction = Compaction({**others, **own})
        self._plans = _plans(compaction.merged(own), compaction.merged(others))

    def rivals_of(self, probes: Table, known: Collection[int]) -> set[int]:
        """The lookups of the probes' stored rivals, beyond the `known`."""
        # The probes carry the other known lookups too, so that one join leaves out all of them.
        others = list(set(known).difference(values_of(probes, "lookup")))
        batch = concatenate([probes, table_of({"lookup": others})]) if others else probes
        nearest = f"min_by(s.lookup, abs(s.end_ms - p.end_ms), {_NEAREST})"
        result = "list(DISTINCT s.lookup)" if self._margin_ms else nearest
        groups = "" if self._margin_ms else "GROUP BY p.lookup, plan_rule"
        rivals = f"(FROM {self._compaction.over('candidates')} ANTI JOIN probes USING (lookup))"
        return self._run(batch, rivals, f"unnest({result})", groups)

    def with_rivals(self, probes: Table) -> set[int]:
        """The lookups of the probes that have a rival: stored, or a probe of another `part`."""
        stored, new = self._compaction.over("candidates"), self._compaction.over("probes")
        rivals = f"(FROM {stored} UNION ALL BY NAME FROM {new})"
        return self._run(probes, rivals, "p.lookup", "AND s.part IS DISTINCT FROM p.part")

    def _run(self, batch: Table, rivals: str, result: str, ending: str) -> set[int]:
        searches = self._searches(batch) if self._plans else {}
        if not searches:
            return set()
        ends = [end for end in values_of(batch, "end_ms") if end is not None]
        span, margin_ms, compaction = (min(ends), max(ends)), self._margin_ms, self._compaction
        queries = (
            f"SELECT {result} {_pairs(rule, plans, rivals, span, margin_ms, compaction)} {ending}"
            for (rule, _), plans in searches.items()
        )
        with rows.as_table(self._db, batch) as names:
            typed = rows.selecting(names, (*Candidate.__struct_fields__, "part"), "BIGINT")
            found = self._db.execute(f"""
                WITH probes AS MATERIALIZED (SELECT {typed} FROM batch){compaction.definition()}
                SELECT DISTINCT * FROM ({" UNION ALL ".join(queries)})
            """).fetchall()
        return {lookup for (lookup,) in found}

    def _searches(self, probes: Table) -> dict[tuple[Rule, bool], list[_Plan]]:
        """The plans by the search that they need, without those that every probe is closed to."""
        first_rules: dict[int, set[int | None]] = defaultdict(set)
        pairings = zip(values_of(probes, "pairing_class"), values_of(probes, "rule"), strict=True)
        for number, rule in set(pairings):
            if number:
                first_rules[self._compaction.merged_number(number)].add(rule)
        searches: dict[tuple[Rule, bool], list[_Plan]] = defaultdict(list)
        for same, plan in self._plans:
            may_change = any(rule is None or rule >= plan.rule for rule in first_rules[plan.probe])
            if may_change or self._margin_ms or not plan.probe_closed:
                # Without counts to join on, the other plans need the sender to stay fast.
                searches[same, plan.any_sender and not same.equal].append(plan)
        return searches


@lru_cache(maxsize=64)
def _plans(probes: _Classes, stored: _Classes) -> Sequence[tuple[Rule, _Plan]]:
    """Each plan, with the first of the rules that need the same search."""
    searches: dict[object, Rule] = {}
    plans = []
    for number, rule in enumerate(RULES):
        same = searches.setdefault((rule.equal, rule.reach_ms, rule.times == "any"), rule)
        for probe, a in probes:
            for other, b in stored:
                if rule.admits(a.kind, b.kind):
                    closed = bool(a.slots & b.kind.slots), bool(b.slots & a.kind.slots)
                    plan = _Plan(number, probe, other, *closed, crosses_owners(rule, a, b))
                    plans.append((same, plan))
    return plans


def _pairs(
    rule: Rule,
    plans: list[_Plan],
    rivals: str,
    span: tuple[int, int],
    margin_ms: int,
    compaction: Compaction,
) -> str:
    """SQL from FROM to WHERE, for each probe `p` beside each of its rivals `s`."""
    reach = rule.reach_ms + margin_ms
    equal = "".join(f" AND s.{name} = p.{name}" for name in rule.equal)
    terms = [f"(s.{n} = p.{n}) IS NOT FALSE" for n in ("session", "machine") if not margin_ms]
    if any(plan.any_sender for plan in plans):
        terms.append("(any_sender OR s.sender = p.sender)")
    else:
        equal += " AND s.sender = p.sender"
    terms.append(f"abs(s.end_ms - p.end_ms) <= {reach}")
    if rule.times != "any":
        slack = SLACK_MS + margin_ms
        terms.append(f"(s.start_ms <= p.end_ms + {slack} AND p.start_ms <= s.end_ms + {slack})")
    terms.append(f"NOT {compaction.meet('p.alone', 's.alone')}")
    is_open = " AND ".join(
        f"""(NOT ({closed} OR {compaction.meet(f"{side}.paired", f"{other}.alone")})
            OR {side}.rule > plan_rule
            OR {side}.rule = plan_rule AND {side}.distance_ms >= abs(s.end_ms - p.end_ms))"""
        for side, other, closed in (("p", "s", "probe_closed"), ("s", "p", "stored_closed"))
    )
    terms.append(f"({is_open} OR abs(s.end_ms - p.end_ms) < {margin_ms})")
    # The join is on equal values only, so it hashes. Ends within reach are in neighbouring periods.
    return f"""
        FROM (
            FROM {rivals} WHERE end_ms BETWEEN {span[0] - reach} AND {span[1] + reach}
            AND pairing_class IN ({", ".join({str(plan.stored) for plan in plans})})
        ) AS s JOIN (
            SELECT *, end_ms // {reach} + unnest([-1, 0, 1]) AS period
            FROM {compaction.over("probes")}
            JOIN (VALUES {", ".join(str(tuple(plan)) for plan in plans)})
                AS plans(plan_rule, probe, stored, probe_closed, stored_closed, any_sender)
                ON pairing_class = probe
        ) AS p ON s.pairing_class = p.stored AND s.end_ms // {reach} = p.period{equal}
        WHERE ({" AND ".join(terms)}) IS TRUE
    """
