"""A filter that selects no call, in words for the terminal and for `doctor`."""

from collections.abc import Sequence

from buddyledger.reports.budgets.states import BudgetState
from buddyledger.reports.query.matching import AmbiguousId, Miss


def describe_miss(miss: Miss) -> str:
    if miss.is_ambiguous:
        return str(AmbiguousId(miss))
    sentence = f"No {miss.dimension} matches {miss.value!r}."
    if miss.nearest:
        return f"{sentence} Did you mean {' or '.join(miss.nearest)}?"
    if not miss.existing:
        return sentence
    more = miss.names - len(miss.existing)
    names = ", ".join(miss.existing) + (f" and {more:,} more" if more else "")
    return f"{sentence} There {'are' if miss.names > 1 else 'is'}: {names}."


def describe_budget_misses(states: Sequence[BudgetState]) -> list[str]:
    """A sentence for each name that no call has, once for all the groups of its budget."""
    budgets = {state.name: state.unmatched for state in states}
    return [
        f"Budget {name!r}: {describe_miss(miss)}"
        for name, misses in budgets.items()
        for miss in misses
    ]
