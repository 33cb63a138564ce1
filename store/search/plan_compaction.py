"""Standings without the names of other programs, for a store that hears from many of them.

The search plans for each two standings, and each program has its own. With dozens of programs
that is millions of plans, so their slots are then compared row by row, after counts and times.
"""

from collections.abc import Iterable, Mapping

from buddyledger.model.keys import number_of
from buddyledger.model.pairing import Standing, is_other_programs

# Up to here plans are cheaper: they never compare one program's equal calls with each other.
MOST_PLANNED_PROGRAMS = 6


class Shapes:
    """Standings that differ only in hidden slots have one shape, numbered as the first of them."""

    def __init__(self, standings: Mapping[int, Standing]) -> None:
        self._standings = standings
        slots = {slot for standing in standings.values() for slot in standing.slots}
        programs = frozenset(filter(is_other_programs, slots))
        self._hidden = hidden = programs if len(programs) > MOST_PLANNED_PROGRAMS else frozenset()
        first: dict[Standing, int] = {}
        self._shapes: dict[int, tuple[int, Standing]] = {}
        for number, (kind, paired) in sorted(standings.items()):
            shape = Standing(kind._replace(slots=kind.slots - hidden), paired - hidden)
            self._shapes[number] = first.setdefault(shape, number), shape

    def of(self, standings: Iterable[int]) -> frozenset[tuple[int, Standing]]:
        return frozenset(self._shapes[number] for number in standings)

    def number(self, standing: int | None) -> int | None:
        return self._shapes[standing][0] if standing else None

    def definition(self) -> str:
        """One more part of a WITH clause, which `over` needs."""
        if not self._hidden:
            return ""
        values = ", ".join(
            f"({number}, {self.number(number)}, {self._list(kind.slots)}, {self._list(paired)})"
            for number, (kind, paired) in self._standings.items()
        )
        return f", shapes(standing, shape, alone, paired) AS MATERIALIZED (VALUES {values})"

    def over(self, table: str) -> str:
        """Its rows with their shape as `standing`, and the hidden slots as `alone` and `paired`."""
        if not self._hidden:
            return table
        return f"""(
            SELECT {table}.* REPLACE (shape AS standing), alone, paired
            FROM {table} JOIN shapes USING (standing)
        )"""

    def meet(self, a: str, b: str) -> str:
        """Whether two of those columns share a slot."""
        return f"list_has_any({a}, {b})" if self._hidden else "false"

    def _list(self, slots: frozenset[str]) -> str:
        return f"{[number_of(slot) for slot in slots & self._hidden]}::BIGINT[]"
