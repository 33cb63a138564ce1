"""A budget as the settings state it."""

from collections.abc import Collection, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from buddyledger.internal.i18n import _
from buddyledger.model.errors import UserError
from buddyledger.model.fields import MAX_LABEL

ALLOWANCE = "monthly_credits"  # The name of the budget that this setting stands for.
UNITS = ("credits", "money", "tokens")
_PERIODS = ("day", "week", "month", "cycle")
MOST_BUDGETS = 100
_Limit = Annotated[float, Meta(gt=0, le=1e15)] | None


class Budget(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, omit_defaults=True
):
    name: Annotated[str, Meta(max_length=MAX_LABEL)] = ""
    credits: _Limit = None
    money: _Limit = None  # In the display currency.
    tokens: _Limit = None
    period: str
    where: dict[str, str | int | tuple[str | int, ...]] = {}
    each: str | None = None  # Every value of this dimension has the whole limit to itself.

    @property
    def unit(self) -> str:
        return next(unit for unit in UNITS if getattr(self, unit))

    @property
    def limit(self) -> float:
        return float(getattr(self, self.unit))

    @property
    def filters(self) -> dict[str, list[str]]:
        return {
            name: [str(value) for value in (values if isinstance(values, tuple) else [values])]
            for name, values in self.where.items()
        }

    @property
    def title(self) -> str:
        chosen = [f"{name}={','.join(values)}" for name, values in self.filters.items()]
        per = [f"per {name}" for name in (self.each, self.period) if name]
        return self.name or " ".join([self.unit, *per, *chosen])


def check_budgets(budgets: Sequence[Budget], dimensions: Collection[str]) -> None:
    if len(budgets) > MOST_BUDGETS:
        raise UserError(
            _("budgets: at most {most_budgets} are taken. `each` makes one of many.").format(
                most_budgets=MOST_BUDGETS
            )
        )
    titles = {ALLOWANCE}
    for number, budget in enumerate(budgets, 1):
        fault = _fault(budget, dimensions)
        if not fault and budget.title in titles:
            fault = _("cannot also be called {title!r}. Give it a name of its own").format(
                title=budget.title
            )
        if fault:
            which = repr(budget.name) if budget.name else _("number {number}").format(number=number)
            raise UserError(_("budgets: {which} {fault}.").format(which=which, fault=fault))
        titles.add(budget.title)


def _fault(budget: Budget, dimensions: Collection[str]) -> str | None:
    if sum(getattr(budget, unit) is not None for unit in UNITS) != 1:
        return _("needs one limit: credits, money or tokens")
    if budget.period not in _PERIODS:
        return _("has the period {period!r}. Choose day, week, month or cycle").format(
            period=budget.period
        )
    for name, values in budget.filters.items():
        if name not in dimensions:
            return _("cannot filter on {name!r}. Choose from: {dimensions}").format(
                name=name, dimensions=", ".join(dimensions)
            )
        if not values:
            return _("lists no {name}, so no call would count").format(name=name)
    # A call may have several tools, and would count against each in full.
    groups = [name for name in dimensions if name != "tool"]
    if budget.each not in (None, *groups):
        return _("cannot be for each {each!r}. Choose from: {groups}").format(
            each=budget.each, groups=", ".join(groups)
        )
    return None
