"""What the panels show. Where the terminal has the same figure, the formula is the terminal's."""

from typing import NamedTuple

from buddyledger.app.config.settings import Settings
from buddyledger.reports.query.selection import LABELS
from buddyledger.reports.totals import COVERAGE, USAGE, usage_measures
from buddyledger.usage.pricing.costs import POINTS_PER_USD

# In parentheses, which URL encoding never leaves in a real name.
UNKNOWN = "(unknown)"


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


PRODUCT, MODEL, PROJECT, USER, MACHINE, PURPOSE, SESSION, SOURCES = (
    Label(name.capitalize(), LABELS[name])
    for name in (
        *("product", "model", "project", "user", "machine"),
        *("purpose", "session", "sources"),
    )
)
# Not the column `team`, which exists only where the views were made with that attribute.
TEAM = Label("Team", "json_extract_string(attributes, '/team')")
MATCH = Label("Joined by", '"match"')

CALLS = Measure("Calls", USAGE["calls"])
TOKENS = Measure("Tokens", USAGE["total_tokens"])
INPUT = Measure("Input", USAGE["input_tokens"])
OUTPUT = Measure("Output", USAGE["output_tokens"])
CREDITS = Measure("Credits", USAGE["credits"])
COST = Measure("Estimated cost", f"{USAGE['cost_points']} / {POINTS_PER_USD}", "currencyUSD")
SAVED = Measure("Saved by cache", f"{USAGE['saved_points']} / {POINTS_PER_USD}", "currencyUSD")
CACHE_HIT_RATE = Measure(
    "Cache hit rate",
    f"coalesce({USAGE['cache_read_tokens']}, 0)"
    f" / nullif({USAGE['input_tokens']} - {USAGE['unsplit_input_tokens']}, 0)",
    "percentunit",
)
# These do not overlap, so they stack up to the input plus the output.
PARTS = (
    Measure("Uncached input", USAGE["uncached_tokens"]),
    Measure("Cache read", USAGE["cache_read_tokens"]),
    Measure("Cache write", USAGE["cache_write_tokens"]),
    Measure("Input, split unknown", USAGE["unsplit_input_tokens"]),
    Measure("Reasoning", USAGE["reasoning_tokens"]),
    Measure("Other output", f"{OUTPUT.sql} - coalesce({USAGE['reasoning_tokens']}, 0)"),
)
NO_COUNTS = Measure("Calls without counts", USAGE["calls_without_counts"])
PARTIAL = Measure("Partial calls", USAGE["partial_calls"])
NO_CREDITS = Measure(
    "Calls without credits",
    usage_measures(Settings().preferences().credit_products)["calls_without_credits"],
)
NO_PRICE = Measure("Calls without a price", USAGE["calls_without_price"])

TIMED = Measure("Timed calls", "count(duration_ms)")
ERRORS = Measure("Errors", "count(*) FILTER (status = 'error')")
CANCELLED = Measure("Cancelled", "count(*) FILTER (status = 'cancelled')")
ERROR_RATE = Measure("Error rate", f"{ERRORS.sql} / nullif({CALLS.sql}, 0)", "percentunit")
FIRST_TOKEN = (
    Measure("First token, median", "quantile_cont(first_token_ms, 0.5)", "ms"),
    Measure("First token, p95", "quantile_cont(first_token_ms, 0.95)", "ms"),
)
TOKENS_PER_SECOND = (
    Measure("Tokens/s, median", "quantile_cont(output_tokens_per_second, 0.5)", "none"),
    Measure("Tokens/s, p95", "quantile_cont(output_tokens_per_second, 0.95)", "none"),
)

USERS = Measure("Users", "count(DISTINCT user_id)")
MACHINES = Measure("Machines", "count(DISTINCT machine)")
SESSIONS = Measure("Sessions", "count(DISTINCT session_id)")
NO_USER = Measure("Calls without a user", "count(*) - count(user_id)")

PLAIN_SUM = Measure("Plain sum", COVERAGE["claimed_tokens"])
RECONCILED = Measure("Reconciled", COVERAGE["total_tokens"])
AVOIDED = Measure("Double counting avoided", f"{PLAIN_SUM.sql} - {RECONCILED.sql}")
CONFLICTS = Measure("Conflicts", COVERAGE["conflicts"])
RECORDS = Measure("Records", COVERAGE["calls"])
