"""The series in Prometheus's text format. Only a scrape imports this.

Whatever comes from the ledger is a gauge. A revised or deleted call lowers a total, and Prometheus
would take a counter that falls for one that started again from zero.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from buddyledger.internal.instruments import Counter, Instrument
from buddyledger.reports import Connection
from buddyledger.reports.budgets.states import BudgetState, budget_states, most_pressing
from buddyledger.reports.contacts import Contact, contacts
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.query.units import money
from buddyledger.reports.series import LABELS, OTHER, Series, bounded_totals
from buddyledger.reports.windows import Window, subscription_windows

MOST_BUDGET_ROWS = 2000
MOST_USERS = 2000
_BUDGET_LABELS = ("budget", "unit", "period", "group")
_WINDOW_LABELS = ("product", "subscription", "name", "minutes")
_Samples = Iterable[tuple[Sequence[str], float | None]]


class _Families(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def of_ledger(db: Connection, preferences: Preferences, now: datetime) -> bytes:
    families = [
        *_usage(bounded_totals(db, preferences), preferences),
        *_budgets(budget_states(db, Selection(preferences), now)),
        *_users(contacts(db, preferences, now)),
    ]
    return generate_latest(_Families(families))


def of_windows(db: Connection, preferences: Preferences, now: datetime) -> bytes:
    """The subscriptions' windows. One that has ended has only its times."""
    windows = subscription_windows(db, preferences, now)

    def column(value: Callable[[Window], float | datetime | None]) -> _Samples:
        for w in windows:
            found = value(w)
            number = found.replace(tzinfo=UTC).timestamp() if isinstance(found, datetime) else found
            yield (w.product, w.subscription, w.name or "", str(w.minutes)), number

    gauges = (
        (
            "used_ratio",
            "The share of a subscription's window that is used.",
            column(lambda w: w.share),
        ),
        (
            "projected_ratio",
            "That share at the reset, at the recent pace.",
            column(lambda w: w.projected_share),
        ),
        ("reset_timestamp_seconds", "When the window resets.", column(lambda w: w.resets_at)),
        ("read_timestamp_seconds", "When its client was last told.", column(lambda w: w.read_at)),
    )
    families = [
        _gauge(f"window_{name}", about, _WINDOW_LABELS, rows) for name, about, rows in gauges
    ]
    return generate_latest(_Families(families if windows else []))


def of_sidecar(instruments: Sequence[Instrument]) -> bytes:
    return generate_latest(_Families(map(_instrument, instruments)))


def _gauge(name: str, description: str, labels: Sequence[str], samples: _Samples) -> Metric:
    """An unknown value has no series."""
    family = GaugeMetricFamily(f"buddyledger_{name}", description, labels=labels)
    for values, value in samples:
        if value is not None:
            family.add_metric(values, value)
    return family


def _usage(rows: list[Series], preferences: Preferences) -> Iterator[Metric]:
    def column(value: Callable[[Series], float | None], *more: str) -> _Samples:
        return (([*map(str, row.dimensions.values()), *more], value(row)) for row in rows)

    tokens = [
        *column(lambda row: row.input_tokens, "input"),
        *column(lambda row: row.cache_read_tokens, "cache_read"),
        *column(lambda row: row.cache_write_tokens, "cache_write"),
        *column(lambda row: row.output_tokens, "output"),
    ]
    credits = column(lambda row: row.credits)
    cost = column(lambda row: money(row.cost_points, preferences), preferences.currency)
    lacking = [
        (["counts"], sum(row.calls_without_counts for row in rows)),
        (["credits"], sum(row.calls_without_credits for row in rows)),
        (["price"], sum(row.calls_without_price for row in rows)),
    ]
    yield _gauge("calls", "Model calls in the ledger.", LABELS, column(lambda row: row.calls))
    yield _gauge("tokens", "Their tokens. The types do not overlap.", (*LABELS, "type"), tokens)
    yield _gauge("credits", "The credits that they reported.", LABELS, credits)
    yield _gauge("cost", "Their estimated cost.", (*LABELS, "currency"), cost)
    yield _gauge("calls_without", "Calls that a sum leaves out.", ("figure",), lacking)


def _budgets(states: list[BudgetState]) -> Iterator[Metric]:
    def labels(state: BudgetState, group: str | None) -> tuple[str, ...]:
        return state.name, state.unit, state.period, group or ""

    shown = {labels(s, s.group): s for s in most_pressing(states, MOST_BUDGET_ROWS)}
    used: dict[tuple[str, ...], float] = {}
    for state in states:
        own = labels(state, state.group)
        key = own if own in shown else labels(state, OTHER)
        if state.total is not None:
            used[key] = used.get(key, 0) + state.total
    limits = [(key, state.limit) for key, state in shown.items()]
    shares = [(key, state.share) for key, state in shown.items()]
    for name, description, samples in (
        ("limit", "A budget's limit for a period.", limits),
        ("used", "Its use in this period, with any estimated credits.", used.items()),
        ("used_ratio", "That use as a share of the limit. From 1 it is spent.", shares),
    ):
        yield _gauge(f"budget_{name}", description, _BUDGET_LABELS, samples)
    unmatched = {(state.name,): len(state.unmatched) for state in states}
    description = "How many names in a budget's `where` no call has."
    yield _gauge("budget_unmatched_names", description, ("budget",), unmatched.items())


def _users(rows: list[Contact]) -> Iterator[Metric]:
    heard: dict[tuple[str], float] = {}
    incomplete: dict[tuple[str], float] = {}
    # The longest silent come first. Beyond `MOST_USERS`, they share one series.
    for number, row in enumerate(rows, -len(rows)):
        key = (row.user if number >= -MOST_USERS else OTHER,)
        heard[key] = row.heard_at.replace(tzinfo=UTC).timestamp()
        incomplete[key] = incomplete.get(key, 0) + row.incomplete
    for name, description, values in (
        ("last_contact_timestamp_seconds", "When the user was last heard from.", heard),
        ("incomplete", "1 if records that the user's sidecar sent are missing.", incomplete),
    ):
        yield _gauge(f"user_{name}", description, ("user",), values.items())


def _instrument(instrument: Instrument) -> Metric:
    name = instrument.name.replace(".", "_")
    if not isinstance(instrument, Counter):
        unit = "seconds" if instrument.unit == "s" else ""
        return GaugeMetricFamily(name, instrument.description, instrument.read(), unit=unit)
    family = CounterMetricFamily(name, instrument.description, labels=instrument.labels)
    for values, count in instrument.read().items():
        family.add_metric(values, count)
    return family
