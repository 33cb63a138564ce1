"""Merges pairing classes that differ only by program name, so that the search stays small.

The search has a plan for each two classes, and each program that sends spans has classes of its
own. With dozens of programs that is millions of plans. So the programs' slots are then left out of
the plans, and compared row by row after the counts and times.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from buddyledger.model.keys import number_of
from buddyledger.model.pairing import PairingClass, is_other_programs

# Up to here plans are cheaper: they never compare one program's equal calls with each other.
MOST_PLANNED_PROGRAMS = 6


class Compaction:
    """Classes that differ only in hidden slots are merged, under the number of the first."""

    def __init__(self, classes: Mapping[int, PairingClass]) -> None:
        self._classes = classes
        slots = {slot for own in classes.values() for slot in own.slots}
        programs = frozenset(filter(is_other_programs, slots))
        self._hidden = hidden = programs if len(programs) > MOST_PLANNED_PROGRAMS else frozenset()
        first: dict[PairingClass, int] = {}
        self._merged: dict[int, tuple[int, PairingClass]] = {}
        for number, own in sorted(classes.items()):
            merged = replace(
                own, kind=replace(own.kind, slots=own.kind.slots - hidden), slots=own.slots - hidden
            )
            self._merged[number] = first.setdefault(merged, number), merged

    def merged(self, numbers: Iterable[int]) -> frozenset[tuple[int, PairingClass]]:
        """The merged classes that these fall into, each with its number."""
        return frozenset(self._merged[number] for number in numbers)

    def merged_number(self, number: int) -> int:
        return self._merged[number][0]

    def definition(self) -> str:
        """One more part of a WITH clause, which `over` needs."""
        if not self._hidden:
            return ""
        values = ", ".join(
            f"({n}, {self.merged_number(n)}, {self._list(own.kind.slots)}, {self._list(own.slots)})"
            for n, own in self._classes.items()
        )
        return f", merges(pairing_class, merged, alone, paired) AS MATERIALIZED (VALUES {values})"

    def over(self, table: str) -> str:
        """SQL for a table with its classes merged, and the hidden slots as `alone` and `paired`."""
        if not self._hidden:
            return table
        return f"""(
            SELECT {table}.* REPLACE (merged AS pairing_class), alone, paired
            FROM {table} JOIN merges USING (pairing_class)
        )"""

    def meet(self, a: str, b: str) -> str:
        """SQL for whether two of those columns share a slot."""
        return f"list_has_any({a}, {b})" if self._hidden else "false"

    def _list(self, slots: frozenset[str]) -> str:
        return f"{[number_of(slot) for slot in slots & self._hidden]}::BIGINT[]"
