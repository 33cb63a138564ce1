"""All-time totals for monitoring, in a bounded number of rows that still add up to the whole."""

from typing import Annotated

from buddyledger.reports.query import measures
from buddyledger.reports.query.grouping import columns_sql, regrouped
from buddyledger.reports.query.measures import measures_of, sum_of
from buddyledger.reports.query.rows import Group, fetch
from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.store.engine import Connection, identifier, literal

LABELS = ("product", "model", "user", "team")
OTHER = "(other)"
# The labels that a row keeps, and how many such rows there are. What does not fit goes on to the
# next line, so the sums by user and by team stay right long after those by model.
TIERS = ((LABELS, 1000), (("product", "user", "team"), 1000), (("team",), 200), ((), 1))


class Series(Group):
    """The four types of tokens do not overlap, so that they add up to a report's total."""

    calls: Annotated[int, measures.CALLS]
    credits: Annotated[float | None, measures.CREDITS]
    cost_points: Annotated[float | None, measures.COST_POINTS]
    input_tokens: Annotated[int | None, sum_of("coalesce(uncached_tokens, input_tokens)")]
    cache_read_tokens: Annotated[int | None, measures.CACHE_READ]
    cache_write_tokens: Annotated[int | None, measures.CACHE_WRITE]
    output_tokens: Annotated[int | None, sum_of("output_tokens")]
    calls_without_counts: Annotated[int, measures.WITHOUT_COUNTS]
    calls_without_credits: Annotated[int, measures.without_credits]
    calls_without_price: Annotated[int, measures.WITHOUT_PRICE]


def bounded_totals(db: Connection, preferences: Preferences) -> list[Series]:
    """No two rows have the same labels. An unknown label is empty, and an unknown sum None."""
    figures = measures_of(Series, preferences)
    everything = Selection(preferences)
    keys = ", ".join(
        f"coalesce({everything.key(name) if name in preferences.dimensions else 'NULL'}, '')"
        f" AS {identifier(name)}"
        for name in LABELS
    )
    db.execute(f"""CREATE OR REPLACE TEMP TABLE series AS
        SELECT {keys}, {columns_sql(figures)}, max(started_at)::DATE AS latest, false AS settled
        FROM calls GROUP BY ALL""")
    labels = ", ".join(map(identifier, LABELS))
    sums = columns_sql(regrouped(figures))
    for named, most in TIERS:
        folded = ", ".join(
            identifier(name) if name in named else f"{literal(OTHER)} AS {identifier(name)}"
            for name in LABELS
        )
        db.execute(f"""CREATE OR REPLACE TEMP TABLE series AS
            FROM series WHERE settled UNION ALL BY NAME
            SELECT *, row_number() OVER (ORDER BY latest DESC, calls DESC, {labels}) <= {most}
                AS settled
            FROM (
                SELECT {labels}, {sums}, max(latest) AS latest
                FROM (SELECT {folded}, * EXCLUDE ({labels}) FROM series WHERE NOT settled)
                GROUP BY ALL
            )""")
    # A real model may also be named "(other)".
    return fetch(db, f"SELECT {labels}, {sums} FROM series GROUP BY ALL ORDER BY ALL", Series)
