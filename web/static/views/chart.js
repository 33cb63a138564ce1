// The stacked chart, by day or by hour.

import { fill, h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { legend, panel, partsIn, swatch } from "../widgets.js";
import { omissions } from "./summary.js";

const HEIGHT = 240;
const TICK_STEPS = [1, 2, 3, 4, 6, 7, 14, 30, 60, 90, 180, 365, 730, 3650];
let removeFormer = () => {};

export function chart(answer, unit) {
  const names = partsIn(answer.series, unit);
  const title = t(`by.${answer.period}`);
  if (!names.length) return panel(title, null, h("p.loading", t("noFigures")));
  const slots = slotsOf(answer);
  const tip = h("div.tip", { role: "status" });
  const label = t("chartLabel", { title, unit: unit.label });
  const box = h("div.chart", {
    tabindex: 0,
    role: "group",
    "aria-label": label,
    "data-key": "chart",
  });
  const key = legend(names);
  let plot = null;

  function describe(index) {
    if (index == null) return fill(tip);
    fill(tip, tipFor(slots[index], answer.period, names, unit));
    const x = plot.over.offsetLeft + plot.valToPos(index, "x");
    const left = x > box.clientWidth / 2 ? x - tip.offsetWidth - 20 : x + 20;
    tip.style.left = `${Math.max(Math.min(left, box.clientWidth - tip.offsetWidth), 0)}px`;
  }

  box.addEventListener("keydown", (event) => {
    const [at, last] = [plot.cursor.idx ?? slots.length, slots.length - 1];
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    plot.setCursor({ left: plot.valToPos(Math.max(Math.min(to, last), 0), "x"), top: 1 });
  });
  box.addEventListener("blur", () => plot?.setCursor({ left: -10, top: -10 }));

  // The size and the colours are only known once the box is on the page.
  const observer = new ResizeObserver(() => {
    const size = { width: box.clientWidth, height: HEIGHT };
    if (!size.width) return;
    if (plot) return plot.setSize(size);
    const colours = [...key.querySelectorAll(".swatch")].map(
      (e) => getComputedStyle(e).backgroundColor,
    );
    const looks = options(slots, answer.period, unit, colours, getComputedStyle(box));
    const hooks = { setCursor: [({ cursor }) => plot && describe(cursor.idx)] };
    plot = new uPlot({ ...size, ...looks, hooks }, stacked(slots, names, unit), box);
    box.append(tip);
  });
  observer.observe(box);
  removeFormer();
  removeFormer = () => {
    observer.disconnect();
    plot?.destroy();
  };
  return panel(`${title} · ${unit.label}`, key, box);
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

/** Running sums, the tallest first, so that each bar is painted over the one behind it. */
function stacked(slots, names, unit) {
  const sums = slots.map(({ row }) => {
    let sum = 0;
    const parts = row ? unit.parts(row).filter((part) => names.includes(part.name)) : [];
    return parts.map((part) => (sum += part.value ?? 0));
  });
  const layers = names.map((_, layer) => sums.map((heights) => heights[layer] ?? null));
  return [slots.map((_, index) => index), ...layers.reverse()];
}

function options(slots, period, unit, colours, style) {
  const paths = uPlot.paths.bars({ size: [0.72, 56, 1] });
  const axis = {
    stroke: style.color,
    font: `12px ${style.fontFamily}`,
    gap: 8,
    ticks: { show: false },
  };
  const [tickStyle, space] =
    period === "hour"
      ? slots.length > 24
        ? ["minute", 120]
        : ["clock", 60]
      : slots.length > 366
        ? ["date", 120]
        : ["day", 72];
  const tick = (index) => (slots[index] ? format.when(slots[index].time, tickStyle) : "");
  return {
    legend: { show: false },
    padding: [10, 20, 0, 0],
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    scales: {
      x: { time: false, range: [-0.5, slots.length - 0.5] },
      y: { range: (_plot, _least, most) => [0, most * 1.05] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space,
        incrs: TICK_STEPS,
        grid: { show: false },
        values: (_, at) => at.map(tick),
      },
      {
        ...axis,
        size: (_, labels) => 16 + 8 * Math.max(3, ...(labels ?? []).map((text) => text.length)),
        space: 36,
        grid: { stroke: style.borderTopColor, width: 1 },
        values: (_, at) => at.map(unit.tick),
      },
    ],
    series: [
      {},
      ...colours.toReversed().map((fill) => ({ fill, paths, width: 0, points: { show: false } })),
    ],
  };
}

function tipFor({ time, row }, period, names, unit) {
  const title = h("strong", format.when(time, period === "day" ? "fullDate" : "minute"));
  if (!row) return [title, h("p", t("noCalls"))];
  const write = (value) =>
    unit.exact(unit.name === "points" && value > 1000 ? Math.round(value) : value);
  const line = (label, text) => h("p", h("span", label), h("span.number", text));
  const parts = unit.parts(row).filter((part) => names.length > 1 && names.includes(part.name));
  return [
    title,
    parts.reverse().map(({ name, value }) => line([swatch(name), t(`part.${name}`)], write(value))),
    h(
      "div.sum",
      line(t("total"), write(unit.total(row))),
      line(t("calls"), format.exact(row.calls)),
    ),
    omissions(row, unit).map((text) => h("p.hint", text)),
  ];
}
