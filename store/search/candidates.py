"""What pairing compares and what it decided: one narrow row for each id, to search by.

A stored record matters to a new one only if the rules admit the two and neither has a nearer
partner. That is one query, however many calls overlap or share their counts.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from buddyledger.model.keys import key_of, lookup_of, number_of
from buddyledger.model.pairing import RULES, SLACK_MS, Candidate, Kind, Rule, Standing
from buddyledger.store import rows
from buddyledger.store.engine import literal
from buddyledger.store.ledger import Ledger
from buddyledger.store.search.plan_compaction import Shapes

# The nearest few are enough, unless the search has to go on.
_NEAREST = 8


class Row(NamedTuple):
    """A `Candidate` in numbers."""

    lookup: int
    sender: int
    lead: int
    standing: int | None
    input_tokens: int | None
    output_tokens: int | None
    start_ms: int
    end_ms: int
    session: int | None
    machine: int | None
    family: int | None
    rule: int | None
    distance_ms: int | None


class Candidates:
    """Use one for one transaction."""

    def __init__(self, ledger: Ledger) -> None:
        self._db = ledger.db
        found = ledger.db.execute("FROM standings").fetchall()
        self._stored = {number: _decode(text) for number, text in found}
        self._new: dict[int, Standing] = {}

    def kinds(self) -> set[Kind]:
        """Of all the records that were ever stored."""
        return {standing.kind for standing in self._stored.values()}

    def rows_of(self, candidates: Sequence[Candidate]) -> list[Row]:
        numbers = {s: _number(s) for s in {c.standing for c in candidates} if s}
        self._new |= {number: standing for standing, number in numbers.items()}
        make: Any = tuple.__new__
        return [
            make(
                Row,
                (
                    lookup_of(c.call_key),
                    number_of(c.sender) or 0,
                    lookup_of(c.lead_key),
                    c.standing and numbers[c.standing],
                    c.input_tokens,
                    c.output_tokens,
                    c.start_ms,
                    c.end_ms,
                    number_of(c.session_id),
                    number_of(c.machine),
                    c.family and lookup_of(c.family),
                    c.rule,
                    c.distance_ms,
                ),
            )
            for c in candidates
        ]

    def of_calls(self, lookups: Collection[int]) -> list[Row]:
        """The rows with these keys, and those that are paired with them."""
        query = "SELECT lead FROM candidates SEMI JOIN batch ON lookup = wanted"
        leads = rows.select_numbers(self._db, query, lookups)
        if not leads:
            return []
        with rows.as_table(self._db, {"wanted": list(leads)}):
            found = self._db.execute("FROM candidates SEMI JOIN batch ON lead = wanted").fetchall()
        return [Row(*row) for row in found]

    def in_families(self, families: Collection[int], unpaired: Collection[int]) -> set[int]:
        """The keys of the families that have an unpaired member: here, or in `unpaired`."""
        query = (
            "SELECT family FROM candidates SEMI JOIN batch ON family = wanted WHERE rule IS NULL"
        )
        wanted = rows.select_numbers(self._db, query, set(families) - set(unpaired))
        query = "SELECT lookup FROM candidates SEMI JOIN batch ON family = wanted"
        return rows.select_numbers(self._db, query, wanted | set(unpaired))

    def rivals(self, probes: Sequence[Row], known: Collection[int], margin_ms: int = 0) -> set[int]:
        """Keys of stored rows, beyond the `known`, that could be paired with one of these.

        With a margin, also all those that near in time, whether or not they have a better partner.
        """
        own = {n: self._new[n] for n in {probe.standing for probe in probes} if n}
        shapes = Shapes(self._stored | own)
        plans = _plans(shapes.of(own), shapes.of(self._stored))
        if not plans:
            return set()
        planned = {plan.probe for same in plans.values() for plan in same}
        probes = [probe for probe in probes if shapes.number(probe.standing) in planned]
        span = min(p.end_ms for p in probes), max(p.end_ms for p in probes)
        searches = (_search(rule, same, span, margin_ms, shapes) for rule, same in plans.items())
        # One table carries both: DuckDB 1.4 can scan it only once.
        blank = [None] * len(known)
        columns: rows.Columns = {
            name: [*values, *(known if name == "lookup" else blank)]
            for name, values in zip(Row._fields, zip(*probes, strict=True), strict=True)
        }
        with rows.as_table(self._db, columns) as names:
            typed = ", ".join(n if n in names else f"NULL::BIGINT AS {n}" for n in Row._fields)
            found = self._db.execute(f"""
                WITH probes AS MATERIALIZED (SELECT {typed} FROM batch){shapes.definition()}
                SELECT DISTINCT unnest(nearest) FROM ({" UNION ALL ".join(searches)})
            """).fetchall()
        return {lookup for (lookup,) in found}

    def replace(self, old: Collection[Row], new: Collection[Row]) -> None:
        """Write what differs between the rows that were read and those that should stand."""
        outdated = {row.lookup for row in set(old).difference(new)}
        if outdated:
            with rows.as_table(self._db, {"wanted": list(outdated)}):
                self._db.execute("DELETE FROM candidates WHERE lookup IN (FROM batch)")
        kept = {row for row in old if row.lookup not in outdated}
        if added := [row for row in new if row not in kept]:
            rows.insert(self._db, "candidates", rows.transposed(Row._fields, added))
        self.save_standings(added)

    def save_standings(self, added: Collection[Row]) -> None:
        for number in {row.standing for row in added if row.standing} - self._stored.keys():
            text = literal(_encode(self._new[number]))
            self._db.execute(f"INSERT INTO standings VALUES ({number}, {text})")
            self._stored[number] = self._new[number]


class _Plan(NamedTuple):
    """A rule that admits two standings. Each flag says that being paired first rules it out."""

    rule: int
    probe: int
    stored: int
    probe_closes: bool
    stored_closes: bool


@lru_cache(maxsize=64)
def _plans(
    probes: frozenset[tuple[int, Standing]], stored: frozenset[tuple[int, Standing]]
) -> dict[Rule, list[_Plan]]:
    """By a rule that stands for all those with the same search."""
    searches: dict[object, Rule] = {}
    plans: dict[Rule, list[_Plan]] = defaultdict(list)
    for number, rule in enumerate(RULES):
        same = searches.setdefault((rule.equal, rule.reach_ms, rule.times == "any"), rule)
        for plan in _admitted(number, probes, stored):
            plans[same].append(plan)
    return plans


def _admitted(
    number: int, probes: frozenset[tuple[int, Standing]], stored: frozenset[tuple[int, Standing]]
) -> Iterator[_Plan]:
    for probe, a in probes:
        for other, b in stored:
            if RULES[number].admits(a.kind, b.kind):
                closes = not a.slots.isdisjoint(b.kind.slots), not b.slots.isdisjoint(a.kind.slots)
                yield _Plan(number, probe, other, *closes)


def _search(
    rule: Rule, plans: list[_Plan], span: tuple[int, int], margin_ms: int, shapes: Shapes
) -> str:
    reach = rule.reach_ms + margin_ms
    terms = [f"s.{name} = p.{name}" for name in rule.equal]
    terms += [f"(s.{n} = p.{n}) IS NOT FALSE" for n in ("session", "machine") if not margin_ms]
    terms.append(f"abs(s.end_ms - p.end_ms) <= {reach}")
    if rule.times != "any":
        slack = SLACK_MS + margin_ms
        terms.append(f"(s.start_ms <= p.end_ms + {slack} AND p.start_ms <= s.end_ms + {slack})")
    terms.append(f"NOT {shapes.meet('p.alone', 's.alone')}")
    is_open = " AND ".join(
        f"""(NOT ({closes} OR {shapes.meet(f"{side}.paired", f"{other}.alone")})
            OR {side}.rule > plan_rule
            OR {side}.rule = plan_rule AND {side}.distance_ms >= abs(s.end_ms - p.end_ms))"""
        for side, other, closes in (("p", "s", "probe_closes"), ("s", "p", "stored_closes"))
    )
    terms.append(f"({is_open} OR abs(s.end_ms - p.end_ms) < {margin_ms})")
    nearest = f"min_by(s.lookup, abs(s.end_ms - p.end_ms), {_NEAREST})"
    # The join is on equal values only, so it hashes. Ends within reach are in neighbouring periods.
    return f"""
        SELECT {"list(DISTINCT s.lookup)" if margin_ms else nearest} AS nearest
        FROM (
            SELECT * FROM {shapes.over("candidates")} ANTI JOIN probes USING (lookup)
            WHERE end_ms BETWEEN {span[0] - reach} AND {span[1] + reach}
            AND standing IN ({", ".join({str(plan.stored) for plan in plans})})
        ) AS s JOIN (
            SELECT *, end_ms // {reach} + unnest([-1, 0, 1]) AS period FROM {shapes.over("probes")}
            JOIN (VALUES {", ".join(str(tuple(plan)) for plan in plans)})
                AS plans(plan_rule, probe, stored, probe_closes, stored_closes) ON standing = probe
        ) AS p ON s.standing = p.stored AND s.sender = p.sender AND s.end_ms // {reach} = p.period
            AND {" AND ".join(terms[: len(rule.equal)]) or "true"}
        WHERE ({" AND ".join(terms[len(rule.equal) :])}) IS TRUE
        GROUP BY {"NULL::INTEGER" if margin_ms else "p.lookup, plan_rule"}
    """


@lru_cache(maxsize=4096)
def _number(standing: Standing) -> int:
    return lookup_of(key_of(_encode(standing)))


def _encode(standing: Standing) -> str:
    return msgspec.json.encode(standing, order="deterministic").decode()


@lru_cache(maxsize=4096)
def _decode(text: str) -> Standing:
    return msgspec.json.decode(text, type=Standing)
