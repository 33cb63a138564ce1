"""A filter that selects no call, in words for the terminal and for `doctor`."""

from collections.abc import Sequence

from buddyledger.internal.i18n import _, ngettext
from buddyledger.internal.text import joined, listed
from buddyledger.reports.budgets.states import BudgetState
from buddyledger.reports.query.matching import AmbiguousId, Miss


def describe_miss(miss: Miss) -> str:
    if miss.is_ambiguous:
        return str(AmbiguousId(miss))
    sentence = _("No {dimension} matches {value!r}.").format(
        dimension=miss.dimension, value=miss.value
    )
    if miss.nearest:
        return joined(sentence, _("Did you mean {name}?").format(name=listed(miss.nearest, "or")))
    if not miss.existing:
        return sentence
    names = _(", ").join(miss.existing)
    if more := miss.names - len(miss.existing):
        names += " " + _("and {n:,} more").format(n=more)
    existing = ngettext("There is: {names}.", "There are: {names}.", miss.names)
    return joined(sentence, existing.format(names=names))


def describe_budget_misses(states: Sequence[BudgetState]) -> list[str]:
    """A sentence for each name that no call has, once for all the groups of its budget."""
    budgets = {state.name: state.unmatched for state in states}
    return [
        _("Budget {name!r}: {miss}").format(name=name, miss=describe_miss(miss))
        for name, misses in budgets.items()
        for miss in misses
    ]
