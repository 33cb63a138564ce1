"""Which calls a query covers, and what they can be grouped by."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, tzinfo

import msgspec

from buddyledger.internal.i18n import _
from buddyledger.model.errors import HARMLESS, UserError
from buddyledger.reports.budgets.setting import Budget
from buddyledger.reports.query import periods, tool_shares
from buddyledger.store.engine import identifier, literal, literals

PERIODS = {
    "hour": "%Y-%m-%d %H:00",
    "day": "%Y-%m-%d",
    "week": "%Y-%m-%d",
    "month": "%Y-%m",
    "cycle": "%Y-%m-%d",
}
LABELS = {
    "session": "session_id",
    "turn": "turn_id",
    "project": "project",
    "folder": "folder",
    "branch": "branch",
    "model": "model",
    "product": "product",
    "purpose": "purpose",
    "user": "user_id",
    "machine": "machine",
    "provider": "provider",
    "tier": "tier",
    "agent": "agent",
    "status": "status",
    "sources": "sources",
    "conflict": "CASE WHEN conflict THEN 'yes' ELSE 'no' END",
    "tool": f"unnest({tool_shares.NAMES})",  # A call may have several.
}


class Preferences(msgspec.Struct, frozen=True):
    """How the user wants time and money shown."""

    timezone: str | None = None
    cycle_day: int = 1
    monthly_credits: float | None = None
    currency: str = "USD"
    currency_rate: float = 1.0  # Units of the currency for one USD.
    credit_price: float | None = None  # In `credits_currency`.
    attributes: tuple[str, ...] = ()  # Further dimensions.
    credit_products: tuple[str, ...] = ()  # Those that bill in credits.
    product_titles: Mapping[str, str] = {}  # Of the coding agents that are read, by name.
    budgets: tuple[Budget, ...] = ()
    user: str | None = None  # Whose machine this is.
    credits_currency: str = "USD"  # `currency` is USD instead if there is no rate.
    harmless_codes: tuple[str, ...] = HARMLESS  # Of diagnostics that are no skipped records.
    own_model_prefixes: tuple[str, ...] = ()  # Of requested models that run on the user's own key.

    @property
    def zone(self) -> tzinfo | None:
        return periods.find_zone(self.timezone)

    @property
    def dimensions(self) -> list[str]:
        return [*PERIODS, *LABELS, *self.attributes]


class Selection(msgspec.Struct, frozen=True):
    """`until` is exclusive. Among a filter's values, the empty string stands for unknown.

    Filters are exact. Those that a person typed go through `matching.match_filters` first.
    """

    preferences: Preferences = Preferences()
    since: datetime | None = None
    until: datetime | None = None
    filters: Mapping[str, Sequence[str]] = {}
    # Where a range that has only a start ends. Calls dated later come from a wrong clock.
    horizon: datetime | None = None
    whole_names: bool = False  # Otherwise the project `api` also selects `client-a/api`.

    @classmethod
    def parse(
        cls,
        preferences: Preferences,
        since: str | None = None,
        until: str | None = None,
        filters: Mapping[str, Sequence[str]] | None = None,
    ) -> "Selection":
        zone, now = preferences.zone, datetime.now(UTC)
        day = preferences.cycle_day
        start = periods.read_bound(since, zone, now, end=False, cycle_day=day) if since else None
        end = periods.read_bound(until, zone, now, end=True, cycle_day=day) if until else None
        if start and end and start >= end:
            raise UserError(
                _("The range from {since} to {until} is empty.").format(since=since, until=until)
            )
        horizon = periods.read_bound("today", zone, now, end=True)
        selection = cls(
            preferences,
            start,
            end,
            {name: values for name, values in (filters or {}).items() if values},
            horizon if start and start < horizon else None,
        )
        selection.check(list(selection.filters))
        return selection

    def check(self, dimensions: Sequence[str]) -> None:
        known = self.preferences.dimensions
        if unknown := [name for name in dimensions if name not in known]:
            raise UserError(
                _("Calls have no {name!r}. Choose from: {names}.").format(
                    name=unknown[0], names=", ".join(known)
                )
            )

    def where(self) -> str:
        terms = ["true"]
        for sign, bound in ((">=", self.since), ("<", self.until or self.horizon)):
            if bound:
                terms.append(f"started_at {sign} epoch_ms({round(bound.timestamp() * 1000)})")
        for name, values in self.filters.items():
            if name == "tool":
                none = " OR tools IS NULL" if "" in values else ""
                terms.append(f"(list_has_any({tool_shares.NAMES}, [{literals(values)}]){none})")
                continue
            shown = self.shown(name, self.key(name))
            unknown = f" OR {shown} IS NULL" if "" in values else ""
            # Projects that share a name are told apart by the folders above them.
            by_end = name == "project" and not self.whole_names
            ends = [f"/{value}" for value in values if value and by_end]
            below = "".join(f" OR ends_with({shown}, {literal(end)})" for end in ends)
            terms.append(f"({shown} IN ({literals(values)}){unknown}{below})")
        return " AND ".join(terms)

    def key(self, dimension: str) -> str:
        """SQL for what a call is grouped by."""
        self.check([dimension])
        if dimension not in PERIODS:
            return LABELS.get(dimension) or identifier(dimension)
        local = self.local_time()
        if dimension == "day":
            return f"{local}::DATE"
        if dimension != "cycle":
            return f"date_trunc('{dimension}', {local})"
        this, previous = (
            f"least(date_trunc('month', {month})::DATE + {self.preferences.cycle_day - 1}, "
            f"last_day({month}))"
            for month in (local, f"({local} - INTERVAL 1 MONTH)")
        )
        return f"CASE WHEN {local} >= {this} THEN {this} ELSE {previous} END"

    def local_time(self) -> str:
        return periods.local_time_sql(self.preferences.zone, self.since, self.until)

    @staticmethod
    def shown(dimension: str, key: str) -> str:
        """SQL for a key as text."""
        return f"strftime({key}, {literal(PERIODS[dimension])})" if dimension in PERIODS else key
