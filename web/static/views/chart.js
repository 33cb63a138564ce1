// The stacked chart, by day or by hour.

import { go } from "../address.js";
import { barChart, tipLine } from "../bars.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { csvLink } from "../table.js";
import { legend, panel, partsIn, swatch, tools } from "../widgets.js";
import { omissions } from "./summary.js";

export function chart(response, unit) {
  const { period, series } = response;
  const names = partsIn(series, unit);
  const title = t(`by.${period}`);
  if (!names.length) return panel(title, null, h("p.loading", t("noFigures")));
  const slots = slotsOf(response);
  const key = legend(names);
  const shown = (row) => unit.parts(row).filter((part) => names.includes(part.name));
  const [style, space] = ticksFor(period, slots.length);
  function chooseDay(index) {
    const day = slots[index].time.slice(0, 10);
    go({ since: day, until: day });
  }
  const bars = barChart({
    label: t("chartLabel", { title, unit: unit.label }),
    key,
    bars: slots.map(({ row }) => row && shown(row).map((part) => part.value)),
    tip: (index) => tipFor(slots[index], period, names, unit),
    choose: response.first_day === response.last_day ? null : chooseDay,
    x: (index) => format.when(slots[index].time, style),
    y: unit.tick,
    space,
  });
  return panel(`${title} · ${unit.label}`, tools(key, csvLink(period, series.length)), bars);
}

/** How the axis writes a time, and the room that takes. */
function ticksFor(period, count) {
  if (period === "hour") return count > 24 ? ["minute", 120] : ["clock", 60];
  return count > 366 ? ["date", 120] : ["day", 72];
}

/** Every day or hour of the range, also those without calls. */
function slotsOf({ series, period, first_day: first, last_day: last, today }) {
  const rows = new Map(series.map((row) => [row[period], row]));
  const [earliest, latest] = [series[0], series.at(-1)].map((row) => row[period].slice(0, 10));
  // Years without a call, before or after, would squeeze the rest out of sight.
  if (!first || format.daysBetween(first, earliest) > 366) first = earliest;
  if (latest > last || format.daysBetween(latest > today ? latest : today, last) > 31)
    last = latest;
  const length = format.daysBetween(first, last) + 1;
  const days = Array.from({ length }, (_, n) => format.addDays(first, n));
  const hours = Array.from({ length: 24 }, (_, n) => ` ${String(n).padStart(2, "0")}:00`);
  const times = period === "day" ? days : days.flatMap((day) => hours.map((hour) => day + hour));
  return times.map((time) => ({ time, row: rows.get(time) }));
}

function tipFor({ time, row }, period, names, unit) {
  const title = h("strong", format.when(time, period === "day" ? "fullDate" : "minute"));
  if (!row) return [title, h("p", t("noCalls"))];
  const write = (value) =>
    unit.exact(unit.name === "points" && value > 1000 ? Math.round(value) : value);
  const parts = unit.parts(row).filter((part) => names.length > 1 && names.includes(part.name));
  return [
    title,
    parts
      .reverse()
      .map(({ name, value }) => tipLine([swatch(name), t(`part.${name}`)], write(value))),
    h(
      "div.sum",
      tipLine(t("total"), write(unit.total(row))),
      unit.bill(row.credits) && tipLine(t("bill"), unit.bill(row.credits)),
      tipLine(t("calls"), format.exact(row.calls)),
    ),
    omissions(row, unit.column).map((text) => h("p.hint", text)),
  ];
}
