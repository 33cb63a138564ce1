"""The few kinds of panel that the dashboards are made of."""

from collections.abc import Sequence
from enum import IntEnum
from typing import TypeVar

from grafana_foundation_sdk.builders import bargauge, common, dashboard, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common as look
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue, FieldColorModeId

from buddyledger.store.published.views import PIN

from . import queries
from .columns import Label, Measure
from .datasource import PLUGIN, REFUSE_STAND_INS, UID

DATASOURCE = look.DataSourceRef(type_val=PLUGIN, uid=UID)
FULL, HALF, THIRD = 24, 12, 8
# Grafana then picks hours for a day, and days for a month or a quarter.
_POINTS = 24
_Panel = TypeVar("_Panel", stat.Panel, table.Panel, timeseries.Panel, bargauge.Panel)


class _Format(IntEnum):
    TIME_SERIES = 0
    TABLE = 1


class _Target(Dataquery, Builder[Dataquery]):
    """The SDK has no query type for this plugin."""

    def __init__(self, sql: str, form: _Format) -> None:
        self._sql, self._form = sql, form

    def build(self) -> Dataquery:
        return self

    def to_json(self) -> dict[str, object]:
        return {
            "refId": "A",
            "datasource": DATASOURCE,
            "editorMode": "code",
            "format": self._form.value,
            "rawSql": pinned(self._sql),
        }


def pinned(sql: str) -> str:
    """Each pooled connection has its own snapshot of files, so every query takes the newest."""
    return f"{REFUSE_STAND_INS}\n{PIN}\n{sql}"


def figures(title: str, *measures: Measure, width: int = FULL) -> stat.Panel:
    panel = _start(stat.Panel(), title, queries.totals(measures), _Format.TABLE, width)
    return (
        _with_formats(panel, measures)
        .height(4)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(look.BigValueTextMode.VALUE_AND_NAME)
        .color_mode(look.BigValueColorMode.NONE)
        .graph_mode(look.BigValueGraphMode.NONE)
    )


def shares(title: str, *measures: Measure, width: int) -> bargauge.Panel:
    return (
        _start(bargauge.Panel(), title, queries.totals(measures), _Format.TABLE, width)
        .unit(measures[0].unit)
        .min(0)
        .no_value("unknown")
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .orientation(look.VizOrientation.HORIZONTAL)
        .display_mode(look.BarGaugeDisplayMode.BASIC)
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
    )


def lines(title: str, *measures: Measure, width: int = HALF) -> timeseries.Panel:
    panel = _chart(title, queries.over_time(measures), measures[0], width)
    return panel.show_points(look.VisibilityMode.ALWAYS)


def bars(title: str, *measures: Measure, width: int = HALF) -> timeseries.Panel:
    return _stacked(_chart(title, queries.over_time(measures), measures[0], width))


def bars_by(label: Label, measure: Measure, width: int = HALF) -> timeseries.Panel:
    title = f"{measure.title} by {label.title.lower()}"
    panel = _chart(title, queries.over_time_by(label, measure), measure, width)
    return _stacked(panel).display_name("${__field.labels.series}")


def table_by(label: Label, *measures: Measure, width: int = FULL) -> table.Panel:
    sql = queries.breakdown([label], measures)
    return rows(f"By {label.title.lower()}", sql, *measures, width=width)


def rows(title: str, sql: str, *measures: Measure, width: int = FULL) -> table.Panel:
    panel = _start(table.Panel(), title, sql, _Format.TABLE, width)
    return _with_formats(panel, measures).show_header(True)


def _start(panel: _Panel, title: str, sql: str, form: _Format, width: int) -> _Panel:
    target = _Target(sql, form)
    return panel.title(title).datasource(DATASOURCE).with_target(target).span(width).height(9)


def _with_formats(panel: _Panel, measures: Sequence[Measure]) -> _Panel:
    # Column by column, or a table without rows would say "unknown" too.
    unknown = DynamicConfigValue("noValue", "unknown")
    for measure in measures:
        panel.override_by_name(measure.title, [DynamicConfigValue("unit", measure.unit), unknown])
    return panel


def _chart(title: str, sql: str, measure: Measure, width: int) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).placement(look.LegendPlacement.BOTTOM)
    tooltip = common.VizTooltipOptions().mode(look.TooltipDisplayMode.MULTI)
    return (
        _start(timeseries.Panel(), title, sql, _Format.TIME_SERIES, width)
        # An axis has no room for whole token counts.
        .unit("short" if measure.unit == "locale" else measure.unit)
        .axis_soft_min(0)
        .max_data_points(_POINTS)
        .interval("1m")
        .legend(legend.display_mode(look.LegendDisplayMode.LIST))
        .tooltip(tooltip.sort(look.SortOrder.DESCENDING))
    )


def _stacked(panel: timeseries.Panel) -> timeseries.Panel:
    return (
        panel.draw_style(look.GraphDrawStyle.BARS)
        .bar_alignment(look.BarAlignment.AFTER)
        .fill_opacity(80)
        .show_points(look.VisibilityMode.NEVER)
        .stacking(common.StackingConfig().mode(look.StackingMode.NORMAL).group("A"))
    )
