"""What the panels show. Where the terminal has the same figure, the formula is the terminal's."""

from typing import NamedTuple

from buddyledger.app.config.settings import Settings
from buddyledger.reports.coverage import Coverage
from buddyledger.reports.query.measures import measures_of
from buddyledger.reports.query.selection import LABELS
from buddyledger.reports.speed import Speed
from buddyledger.reports.usage import Usage
from buddyledger.usage.pricing.costs import POINTS_PER_USD

# In parentheses, which URL encoding never leaves in a real name.
UNKNOWN = "(unknown)"
_SQL = {
    name: measure.sql
    for kind in (Usage, Coverage, Speed)
    for name, measure in measures_of(kind, Settings().preferences()).items()
}


class Label(NamedTuple):
    title: str
    sql: str

    @property
    def text(self) -> str:
        return f"coalesce({self.sql}, '{UNKNOWN}')"


class Measure(NamedTuple):
    """`unit` is one of Grafana's."""

    title: str
    sql: str
    unit: str = "locale"


PRODUCT, MODEL, PROJECT, USER, MACHINE, PURPOSE, SESSION, SOURCES, TIER, BRANCH = (
    Label(name.capitalize(), LABELS[name])
    for name in (
        *("product", "model", "project", "user", "machine"),
        *("purpose", "session", "sources", "tier", "branch"),
    )
)
# Not the column `team`, which exists only where the views were made with that attribute.
TEAM = Label("Team", "json_extract_string(attributes, '/team')")
MATCH = Label("Joined by", '"match"')

CALLS = Measure("Calls", _SQL["calls"])
TOKENS = Measure("Tokens", _SQL["total_tokens"])
INPUT = Measure("Input", _SQL["input_tokens"])
OUTPUT = Measure("Output", _SQL["output_tokens"])
CREDITS = Measure("Credits", _SQL["credits"])
COST = Measure("Estimated cost", f"{_SQL['cost_points']} / {POINTS_PER_USD}", "currencyUSD")
SAVED = Measure("Saved by cache", f"{_SQL['saved_points']} / {POINTS_PER_USD}", "currencyUSD")
CACHE_HIT_RATE = Measure("Cache hit rate", _SQL["cache_hit_rate"], "percentunit")
# These do not overlap, so they stack up to the input plus the output.
PARTS = (
    Measure("Uncached input", _SQL["uncached_tokens"]),
    Measure("Cache read", _SQL["cache_read_tokens"]),
    Measure("Cache write", _SQL["cache_write_tokens"]),
    Measure("Input, split unknown", _SQL["unsplit_input_tokens"]),
    Measure("Reasoning", _SQL["reasoning_tokens"]),
    Measure("Other output", f"{OUTPUT.sql} - coalesce({_SQL['reasoning_tokens']}, 0)"),
)
NO_COUNTS = Measure("Calls without counts", _SQL["calls_without_counts"])
PARTIAL = Measure("Partial calls", _SQL["partial_calls"])
NO_CREDITS = Measure("Calls without credits", _SQL["calls_without_credits"])
NO_PRICE = Measure("Calls without a price", _SQL["calls_without_price"])

TIMED = Measure("Timed calls", _SQL["timed_calls"])
ERRORS = Measure("Errors", _SQL["errors"])
CANCELLED = Measure("Cancelled", "count(*) FILTER (status = 'cancelled')")
ERROR_RATE = Measure("Error rate", f"{ERRORS.sql} / nullif({CALLS.sql}, 0)", "percentunit")
FIRST_TOKEN = (
    Measure("First token, median", _SQL["first_token_ms_median"], "ms"),
    Measure("First token, p95", _SQL["first_token_ms_p95"], "ms"),
)
TOKENS_PER_SECOND = (
    Measure("Tokens/s, median", _SQL["tokens_per_second_median"], "none"),
    Measure("Tokens/s, p95", _SQL["tokens_per_second_p95"], "none"),
)

USERS = Measure("Users", "count(DISTINCT user_id)")
MACHINES = Measure("Machines", "count(DISTINCT machine)")
SESSIONS = Measure("Sessions", "count(DISTINCT session_id)")
NO_USER = Measure("Calls without a user", "count(*) - count(user_id)")

PLAIN_SUM = Measure("Plain sum", _SQL["claimed_tokens"])
RECONCILED = Measure("Reconciled", _SQL["total_tokens"])
AVOIDED = Measure("Double counting avoided", f"{PLAIN_SUM.sql} - {RECONCILED.sql}")
CONFLICTS = Measure("Conflicts", _SQL["conflicts"])
RECORDS = Measure("Records", _SQL["calls"])
