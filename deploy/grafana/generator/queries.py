"""The SQL of panels and variables, as Grafana holds it before expansion."""

from collections.abc import Sequence

from buddyledger.app.config.settings import HARMLESS_CODES
from buddyledger.reports.query.measures import KNOWN_TOKENS
from buddyledger.store.engine import identifier, literals

from .columns import MODEL, PRODUCT, PROJECT, SESSION, SOURCES, UNKNOWN, USER, Label, Measure

FILTERS = {"product": PRODUCT, "model": MODEL, "project": PROJECT, "user": USER}
# What "All" expands to. A list of the options would miss newer values, and could be empty.
ALL = "'*'"
SERIES_LIMIT = 10
ROW_LIMIT = 100
# Not `$__timeFilter`, which cuts the range to whole seconds and so loses a day's last second.
_IN_RANGE = "started_at BETWEEN epoch_ms(${__from}::BIGINT) AND epoch_ms(${__to}::BIGINT)"
# Buckets count from the start of the range, so a range of whole days has the viewer's midnights.
_TIME = (
    "time_bucket(to_milliseconds($__interval_ms::BIGINT), started_at, "
    'epoch_ms(${__from}::BIGINT)) AS "time"'
)


def options(label: Label) -> str:
    return f"""SELECT {label.text} AS __text, {_option_value(label)} AS __value
FROM (SELECT DISTINCT {label.sql} FROM calls WHERE $__timeFilter(started_at))
ORDER BY __text"""


def totals(measures: Sequence[Measure]) -> str:
    return f"SELECT {_columns(measures)}\n{_selected()}"


def breakdown(labels: Sequence[Label], measures: Sequence[Measure], view: str = "calls") -> str:
    """The groups with the most of the first measure come first."""
    keys = ", ".join(f"{label.text} AS {identifier(label.title)}" for label in labels)
    return f"""SELECT {keys},
  {_columns(measures)}
{_selected(view)}
GROUP BY ALL
ORDER BY {len(labels) + 1} DESC NULLS LAST, 1"""


def over_time(measures: Sequence[Measure]) -> str:
    return f"SELECT {_TIME},\n  {_columns(measures)}\n{_selected()}\nGROUP BY ALL\nORDER BY 1"


def over_time_by(label: Label, measure: Measure) -> str:
    """A series for each of the largest groups, and one for the rest. The measure must add up."""
    return f"""WITH points AS (
SELECT {_TIME},
  {label.text} AS label, {measure.sql} AS amount
{_selected()}
GROUP BY ALL
), largest AS (
SELECT label FROM points
GROUP BY label ORDER BY sum(amount) DESC NULLS LAST, label LIMIT {SERIES_LIMIT}
)
SELECT "time", CASE WHEN label IN (FROM largest) THEN label ELSE '(others)' END AS series,
  sum(amount)::DOUBLE AS {identifier(measure.title)}
FROM points
GROUP BY ALL
ORDER BY 1, 2"""


def top_sessions(measures: Sequence[Measure]) -> str:
    return f"""SELECT {SESSION.text} AS "Session",
  coalesce(min_by(project, started_at), '{UNKNOWN}') AS "Project",
  min(started_at) AS "Started",
  {_columns(measures)}
{_selected()}
GROUP BY ALL
ORDER BY 4 DESC NULLS LAST, 1
LIMIT {ROW_LIMIT}"""


def latest_calls(condition: str) -> str:
    return f"""SELECT started_at AS "Started", call_id AS "Call", {MODEL.text} AS "Model",
  {USER.text} AS "User", {SOURCES.text} AS "Sources",
  {KNOWN_TOKENS}::DOUBLE AS "Tokens"
{_selected()}
  AND {condition}
ORDER BY started_at DESC, call_id
LIMIT {ROW_LIMIT}"""


def diagnostics() -> str:
    harmless = literals(HARMLESS_CODES)
    return f"""SELECT code AS "Code", count(*)::DOUBLE AS "Records",
  count(DISTINCT path)::DOUBLE AS "Files", code NOT IN ({harmless}) AS "Needs a look",
  min(message) AS "Example"
FROM diagnostics
GROUP BY code
ORDER BY 2 DESC, 1"""


def _columns(measures: Sequence[Measure]) -> str:
    # The plugin hands over a sum of integers as text.
    return ",\n  ".join(f"({m.sql})::DOUBLE AS {identifier(m.title)}" for m in measures)


def _selected(view: str = "calls") -> str:
    terms = [_IN_RANGE]
    for name, label in FILTERS.items():
        chosen = f"(${{{name}:sqlstring}})"
        terms.append(f"({ALL} IN {chosen} OR {_option_value(label)} IN {chosen})")
    return f"FROM {view}\nWHERE " + "\n  AND ".join(terms)


def _option_value(label: Label) -> str:
    # Encoded, because Grafana alters quotes in a value and the plugin expands macros inside one.
    return f"coalesce(url_encode({label.sql}), '{UNKNOWN}')"
