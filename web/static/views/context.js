// A session's context, call by call, with its cache breaks, and what its tools' results took.

import { openCard } from "../address.js";
import { barChart, tipLine } from "../bars.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { table } from "../table.js";
import { unitOf } from "../units.js";
import { badges, figure, known, legend, named, panel } from "../widgets.js";
import { trouble } from "./notices.js";
import { breakInWords, resultsInWords } from "./steps.js";

const PARTS = ["cache_read", "fresh", "unsplit", "subagent", "aside"];
const MARKERS = ["break", "compaction"];
const STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 50_000];

export function sessionContext({ data, error }, state) {
  // It takes its room at once, so that the list below does not move.
  if (!data) return panel(t("context"), null, error ? trouble(error) : h("div.chart-to-come"));
  return [contextChart(data, state), byTool(data)];
}

function contextChart(data, state) {
  // A turn's total is the sum of several contexts.
  const calls = data.rows.filter((call) => call.grain === "call" && call.input_tokens != null);
  if (calls.length < 2) return null;
  const split = calls.map(partsOf);
  const names = PARTS.filter((name) => split.some((parts) => parts[name] > 0));
  if (!names.length) return null;
  const key = legend(names);
  for (const name of MARKERS) {
    const n = calls.filter((call) => markerOf(call) === name).length;
    if (n) key.append(h("li", h("i.marker", { "data-marker": name }), t(`marker.${name}`, { n })));
  }
  const [style, space] = ticksFor(calls);
  const chart = barChart({
    label: t("context.label"),
    key,
    bars: split.map((parts) => names.map((name) => parts[name])),
    tip: (index) => tipFor(calls[index], unitOf(state.unit, data)),
    choose: (index) => openCard(calls[index].call_id),
    mark: (index) => markerOf(calls[index]),
    x: (index) => format.when(calls[index].local_time, style),
    y: (value) => format.short(value, 1),
    space,
    steps: STEPS,
  });
  return panel(t("context"), key, chart, h("p.hint", t("context.hint")));
}

/** How the axis writes a time, and the room that takes. */
function ticksFor(calls) {
  const [first, last] = [calls[0].local_time, calls.at(-1).local_time];
  if (first.slice(0, 10) !== last.slice(0, 10)) return ["minute", 120];
  const isBrief = format.instant(last) - format.instant(first) < 10 * 60_000;
  return isBrief ? ["clockSecond", 84] : ["clock", 64];
}

/** Only the main agent's calls are split, so that its context stands out as one slope. */
function partsOf({ purpose, input_tokens: input, cache_read_tokens: read }) {
  if (purpose === "subagent") return { subagent: input };
  if (purpose === "compaction" || purpose === "background") return { aside: input };
  return read == null ? { unsplit: input } : { cache_read: read, fresh: input - read };
}

function markerOf(call) {
  return call.purpose === "compaction" ? "compaction" : call.cause && "break";
}

function tipFor(call, unit) {
  const [results, cacheBreak] = [resultsInWords(call), breakInWords(call, unit)];
  return [
    h("strong", format.when(call.local_time, "second")),
    h("div.marked", named(call.model), badges(call)),
    tipLine(t("context.size"), format.exact(call.input_tokens)),
    tipLine(t("part.cache_read"), format.exact(call.cache_read_tokens)),
    tipLine(t("output"), format.exact(call.output_tokens)),
    unit.name !== "tokens" && tipLine(unit.label, unit.exact(unit.total(call))),
    results && h("p", results),
    cacheBreak && h("p.warning", cacheBreak),
    call.tools.length > 0 &&
      h("p.hint", t("context.tools", { tools: [...new Set(call.tools)].join(", ") })),
  ];
}

/** The session's tools, with the figures of `buddyledger why`. */
function byTool(data) {
  // The size of a result that no later call carried is not known.
  const rows = data.tools.filter((row) => row.added_tokens > 0);
  if (!rows.length) return null;
  const unit = unitOf(data.unit, data);
  const number = (title, cell, kind = "") => ({ title, kind: `number ${kind}`, cell });
  const columns = [
    { title: t("dimension.tool"), kind: "name", cell: (row) => named(row.tool) },
    number(t("tools.uses"), (row) => format.exact(row.uses)),
    number(t("tools.added"), (row) => format.exact(row.added_tokens)),
    number(unit.label, (row) => figure(row.amount, unit)),
    number(t("share"), (row) => known(row.share, format.percent), "roomy"),
  ];
  const title = t("tools");
  return panel(title, null, table(title, columns, rows), h("p.hint", t("tools.hint")));
}
