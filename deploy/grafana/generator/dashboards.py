"""The four dashboards. Panels fill rows of 24 units from the left."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as model

from . import columns as c
from . import queries
from .panels import (
    DATASOURCE,
    FULL,
    HALF,
    THIRD,
    bars,
    bars_by,
    figures,
    lines,
    pinned,
    rows,
    shares,
    table_by,
)

_Panels = Sequence[Builder[model.Panel]]
_TAG = "buddyledger"
_SPENDING = (c.TOKENS, c.CALLS, c.CREDITS, c.COST, c.CACHE_HIT_RATE)
_LEFT_OUT = (c.NO_COUNTS, c.PARTIAL, c.NO_CREDITS, c.NO_PRICE)
_LIST_PRICE = "Tokens at list prices, in USD. It is neither a subscription's bill nor credits."


def dashboards() -> dict[str, model.Dashboard]:
    panels = {
        "usage": _usage(),
        "performance": _performance(),
        "team": _team(),
        "reconciliation": _reconciliation(),
    }
    return {name: _dashboard(name, its_panels) for name, its_panels in panels.items()}


def _usage() -> _Panels:
    return [
        figures("Totals", *_SPENDING, c.SAVED),
        figures("Left out of the totals", *_LEFT_OUT).description(
            "Unknown is never counted as 0. These calls add nothing to tokens, credits or cost, "
            "but a partial call adds its input or output, whichever is known."
        ),
        bars("Tokens by part", *c.PARTS, width=FULL - THIRD),
        shares("Parts in total", *c.PARTS, width=THIRD),
        bars("Credits", c.CREDITS, width=THIRD).description(
            "CodeBuddy's platform credits, as the client reported them."
        ),
        bars_by(c.MODEL, c.COST, width=THIRD).description(_LIST_PRICE),
        lines("Cache hit rate", c.CACHE_HIT_RATE, width=THIRD).description(
            "Cache reads as a share of the input of calls that reported a cache figure."
        ),
        table_by(c.MODEL, *_SPENDING, c.INPUT, c.OUTPUT, c.NO_COUNTS, c.PARTIAL, c.NO_PRICE),
        bars_by(c.PRODUCT, c.TOKENS),
        table_by(c.PRODUCT, *_SPENDING, width=HALF),
        table_by(c.PROJECT, *_SPENDING, width=HALF),
        table_by(c.PURPOSE, *_SPENDING, width=HALF),
        table_by(c.TIER, *_SPENDING, width=HALF),
        rows(
            "By branch", queries.breakdown([c.PROJECT, c.BRANCH], _SPENDING), *_SPENDING, width=HALF
        ).description("A hub has branches only from sidecars that set forward_branches."),
        rows("Top sessions", queries.top_sessions(_SPENDING), *_SPENDING),
    ]


def _performance() -> _Panels:
    speed = (*c.FIRST_TOKEN, *c.TOKENS_PER_SECOND)
    return [
        figures("Totals", c.CALLS, c.TIMED, *speed, c.ERRORS, c.ERROR_RATE).description(
            "Timing and errors come from telemetry, so the client must export to the sidecar."
        ),
        lines("Time to first token", *c.FIRST_TOKEN),
        lines("Output tokens per second", *c.TOKENS_PER_SECOND).description(
            "From the first token to the end of the reply."
        ),
        bars("Errors and cancellations", c.ERRORS, c.CANCELLED),
        lines("Error rate", c.ERROR_RATE),
        table_by(c.MODEL, c.CALLS, c.TIMED, *speed, c.ERRORS, c.ERROR_RATE),
        rows("Latest errors", queries.latest_calls("status = 'error'"), c.TOKENS),
    ]


def _team() -> _Panels:
    return [
        figures("Totals", c.USERS, c.MACHINES, c.SESSIONS, c.TOKENS, c.CREDITS, c.COST, c.NO_USER),
        bars_by(c.USER, c.TOKENS),
        lines("Active users and machines", c.USERS, c.MACHINES),
        table_by(c.USER, *_SPENDING, c.SESSIONS, c.MACHINES, *_LEFT_OUT),
        table_by(c.TEAM, *_SPENDING, c.USERS, width=HALF).description(
            "The resource attribute `team`."
        ),
        table_by(c.MACHINE, *_SPENDING, c.USERS, width=HALF).description(
            "A machine is a sidecar's id. A client that exports straight to a hub has none."
        ),
    ]


def _reconciliation() -> _Panels:
    coverage = (c.CALLS, c.PLAIN_SUM, c.RECONCILED, c.AVOIDED, c.CONFLICTS, c.NO_COUNTS)
    outside = (c.RECORDS, c.TOKENS)
    uncounted = queries.breakdown([c.PRODUCT, c.SOURCES], outside, view="uncounted")
    return [
        figures("Totals", *coverage).description(
            "The plain sum is the tokens of every record added up, whichever call it is about."
        ),
        bars_by(c.SOURCES, c.CALLS),
        bars("What a plain sum would claim", c.RECONCILED, c.AVOIDED),
        table_by(c.SOURCES, *coverage),
        rows("How records were joined", queries.breakdown([c.MATCH], coverage), *coverage),
        rows("Latest conflicts", queries.latest_calls("conflict"), c.TOKENS).description(
            "The sources' counts differ. `buddyledger explain CALL` shows which stood, and why."
        ),
        rows("Outside the totals", uncounted, *outside, width=HALF).description(
            "Records that may repeat a counted call, warm-ups, and copies of another user's calls."
        ),
        rows("Diagnostics", queries.diagnostics(), width=HALF).description(
            "Records that were skipped. The time range and the filters do not apply."
        ),
    ]


def _dashboard(name: str, panels: _Panels) -> model.Dashboard:
    others = build.DashboardLink("buddyledger").type(model.DashboardLinkType.DASHBOARDS)
    # The SDK's default would hide the links in a menu.
    others.build().placement = None  # type: ignore[assignment]
    dashboard = (
        build.Dashboard(name.capitalize())
        .uid(f"buddyledger-{name}")
        .tags([_TAG])
        .time("now-29d/d", "now/d")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.tags([_TAG]).include_vars(True).keep_time(True))
    )
    for variable, label in queries.FILTERS.items():
        dashboard.with_variable(_filter(variable, label))
    for number, panel in enumerate(panels, 1):
        panel.build().id_val = number
        dashboard.with_panel(panel)
    return dashboard.build()


def _filter(name: str, label: c.Label) -> build.QueryVariable:
    return (
        build.QueryVariable(name)
        .label(label.title)
        .datasource(DATASOURCE)
        .query(pinned(queries.options(label)))
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(queries.ALL)
        .allow_custom_value(False)
        .current(model.VariableOption(text=["All"], value=["$__all"]))
    )
