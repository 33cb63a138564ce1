"""All-time totals for monitoring, in a bounded number of rows that still add up to the whole."""

from buddyledger.reports.query.selection import Preferences, Selection
from buddyledger.reports.totals import Row, fetch, money, usage_measures
from buddyledger.store.engine import Connection, identifier, literal

LABELS = ("product", "model", "user", "team")
OTHER = "(other)"
# The labels that a row keeps, and how many such rows there are. What does not fit goes on to the
# next line, so the sums by user and by team stay right long after those by model.
TIERS = ((LABELS, 1000), (("product", "user", "team"), 1000), (("team",), 200), ((), 1))
TOKEN_TYPES = ("input", "cache_read", "cache_write", "output")
LACKS = ("counts", "credits", "price")


def bounded_totals(db: Connection, preferences: Preferences) -> list[Row]:
    """No two rows have the same labels. An unknown label is empty, and an unknown sum None."""
    usage = usage_measures(preferences.credit_products)
    kept = ("calls", "credits", "cost_points", *(f"calls_without_{what}" for what in LACKS))
    # The four types do not overlap, so that they add up to a report's total.
    measures = {name: usage[name] for name in kept} | {
        "input_tokens": "sum(coalesce(uncached_tokens, input_tokens))",
        "cache_read_tokens": usage["cache_read_tokens"],
        "cache_write_tokens": usage["cache_write_tokens"],
        "output_tokens": usage["output_tokens"],
    }
    everything = Selection(preferences)
    keys = ", ".join(
        f"coalesce({everything.key(name) if name in preferences.dimensions else 'NULL'}, '')"
        f" AS {identifier(name)}"
        for name in LABELS
    )
    columns = ", ".join(f"{formula} AS {name}" for name, formula in measures.items())
    db.execute(f"""CREATE OR REPLACE TEMP TABLE series AS
        SELECT {keys}, {columns}, max(started_at)::DATE AS latest, false AS settled
        FROM calls GROUP BY ALL""")
    labels = ", ".join(map(identifier, LABELS))
    sums = ", ".join(f"sum({name}) AS {name}" for name in measures)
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
    # A model may really be called as the rest is.
    rows = fetch(db, f"SELECT {labels}, {sums} FROM series GROUP BY ALL ORDER BY ALL")
    return [row | {"cost": money(row["cost_points"], preferences)} for row in rows]
