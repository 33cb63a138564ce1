"""The query that finds the stored candidates which a new one could pair with.

A stored candidate matters only if a rule admits the two and neither has a nearer partner. That is
one query, however many calls overlap or share their counts. The new candidates are its probes.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from buddyledger.model.pairing import RULES, SLACK_MS, Candidate, PairingClass, Rule
from buddyledger.store import rows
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


def find_rivals(
    db: Connection,
    probes: rows.Columns,
    classes: Mapping[int, PairingClass],
    stored: Collection[int],
    known: Collection[int],
    margin_ms: int,
) -> set[int]:
    """The rivals' lookups, beyond the `known`. `stored` are the numbers of the store's classes.

    With a margin, also those that near in time, whether or not they have a better partner.
    """
    compaction = Compaction(classes)
    first_rules: dict[int, set[int | None]] = defaultdict(set)
    for number, rule in set(zip(probes["pairing_class"], probes["rule"], strict=True)):
        if number:
            first_rules[compaction.merged_number(number)].add(rule)
    searches: dict[Rule, list[_Plan]] = defaultdict(list)
    for same, plan in _plans(compaction.merged(first_rules), compaction.merged(stored)):
        may_change = any(rule is None or rule >= plan.rule for rule in first_rules[plan.probe])
        if may_change or margin_ms or not plan.probe_closed:
            searches[same].append(plan)
    if not searches:
        return set()
    span = min(probes["end_ms"]), max(probes["end_ms"])
    queries = (_search(rule, own, span, margin_ms, compaction) for rule, own in searches.items())
    # One table carries the probes and the other known lookups: DuckDB 1.4 can scan it only once.
    others = list(set(known).difference(probes["lookup"]))
    columns: rows.Columns = {
        name: [*values, *(others if name == "lookup" else [None] * len(others))]
        for name, values in probes.items()
    }
    with rows.as_table(db, columns) as names:
        fields = Candidate.__struct_fields__
        typed = ", ".join(name if name in names else f"NULL::BIGINT AS {name}" for name in fields)
        found = db.execute(f"""
            WITH probes AS MATERIALIZED (SELECT {typed} FROM batch){compaction.definition()}
            SELECT DISTINCT unnest(nearest) FROM ({" UNION ALL ".join(queries)})
        """).fetchall()
    return {lookup for (lookup,) in found}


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
                    plans.append((same, _Plan(number, probe, other, *closed)))
    return plans


def _search(
    rule: Rule, plans: list[_Plan], span: tuple[int, int], margin_ms: int, compaction: Compaction
) -> str:
    """SQL for lists of lookups. `p` is a probe and `s` a stored candidate."""
    reach = rule.reach_ms + margin_ms
    equal = "".join(f" AND s.{name} = p.{name}" for name in rule.equal)
    terms = [f"(s.{n} = p.{n}) IS NOT FALSE" for n in ("session", "machine") if not margin_ms]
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
    nearest = f"min_by(s.lookup, abs(s.end_ms - p.end_ms), {_NEAREST})"
    # The join is on equal values only, so it hashes. Ends within reach are in neighbouring periods.
    return f"""
        SELECT {"list(DISTINCT s.lookup)" if margin_ms else nearest} AS nearest
        FROM (
            SELECT * FROM {compaction.over("candidates")} ANTI JOIN probes USING (lookup)
            WHERE end_ms BETWEEN {span[0] - reach} AND {span[1] + reach}
            AND pairing_class IN ({", ".join({str(plan.stored) for plan in plans})})
        ) AS s JOIN (
            SELECT *, end_ms // {reach} + unnest([-1, 0, 1]) AS period
            FROM {compaction.over("probes")}
            JOIN (VALUES {", ".join(str(tuple(plan)) for plan in plans)})
                AS plans(plan_rule, probe, stored, probe_closed, stored_closed)
                ON pairing_class = probe
        ) AS p ON s.pairing_class = p.stored AND s.sender = p.sender
            AND s.end_ms // {reach} = p.period{equal}
        WHERE ({" AND ".join(terms)}) IS TRUE
        GROUP BY {"NULL::INTEGER" if margin_ms else "p.lookup, plan_rule"}
    """
