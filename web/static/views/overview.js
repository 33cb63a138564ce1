// The overview: headline figures, the chart, the calendar, and the largest products, models, projects and users.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { unitOf } from "../units.js";
import { link, named, panel, segmentedBar } from "../widgets.js";
import { calendar } from "./calendar.js";
import { chart } from "./chart.js";
import { nothingMatches, trouble } from "./notices.js";
import { headline, notes, rowTotal, starNote } from "./summary.js";

const SHOWN_AT_FIRST = 8;

/** `users` is the feed for `byUser`, which arrives after the rest. */
export function overview(answer, state, users) {
  const unit = unitOf(state.unit, answer);
  if (!answer.series.length) return [nothingMatches(state), calendar(answer, unit)];
  return [
    headline(answer),
    answer.allowance && allowance(answer.allowance),
    chart(answer, unit),
    answer.products.groups > 1 &&
      breakdown("product", answer.products, answer.total, unit, answer.product_titles),
    h(
      "div.pair",
      breakdown("model", answer.models, answer.total, unit),
      breakdown("project", answer.projects, answer.total, unit),
    ),
    calendar(answer, unit),
    // Below the other panels, so that none moves when it arrives.
    h("div", { id: "users" }, byUser(users, state)),
    notes(answer),
  ];
}

/** Nothing, unless the selection has more than one known user. */
export function byUser({ data, error }, state) {
  if (!data) return error && panel(t("by.user"), null, trouble(error));
  if (data.rows.filter((row) => row.user).length < 2) return null;
  return breakdown("user", data, data.total, unitOf(state.unit, data));
}

function breakdown(dimension, { rows, groups }, total, unit, titles = {}) {
  const title = (name) => (Object.hasOwn(titles, name) ? titles[name] : name);
  const [largest, whole] = [unit.total(rows[0]), unit.total(total)];
  function item(row) {
    const value = unit.total(row);
    const key = { "data-key": `${dimension} ${row[dimension]}` };
    return h(
      "li",
      link({ [dimension]: row[dimension] ?? "" }, key, named(title(row[dimension]))),
      segmentedBar(unit.parts(row), unit.exact, largest),
      h("span.number", rowTotal(row, unit)),
      h("span.number.share", value != null && whole > 0 && format.percent(value / whole)),
    );
  }
  const rest = rows.slice(SHOWN_AT_FIRST);
  const section = panel(
    t(`by.${dimension}`),
    h("span.aside", unit.label),
    h("ol.ranking", rows.slice(0, SHOWN_AT_FIRST).map(item)),
    rest.length > 0 &&
      h(
        "details",
        { "data-key": `more ${dimension}` },
        h("summary", { "data-key": `show ${dimension}` }, t("more", { n: rest.length })),
        h("ol.ranking", rest.map(item)),
      ),
    groups > rows.length && h("p.hint", t("moreInTotal", { n: groups - rows.length })),
    starNote(rows, unit),
  );
  section.dataset.breakdown = dimension;
  return section;
}

function allowance(cycle) {
  const [first, last] = [cycle.first_day, cycle.last_day].map((day) => format.when(day, "day"));
  const amounts = Object.fromEntries(
    ["used", "credits", "left", "projected"].map((name) => [
      name,
      format.exact(Math.abs(cycle[name])),
    ]),
  );
  const used = [
    { name: "credits", value: Math.min(cycle.used, cycle.credits) },
    { name: "over", value: -cycle.left },
  ];
  const unknown = cycle.calls_without_credits;
  return panel(
    t("allowance"),
    h("span.aside", t("allowance.cycle", { first, last })),
    segmentedBar(used, format.exact, Math.max(cycle.credits, cycle.used)),
    h(
      "p.sentences",
      h("strong", t(cycle.left < 0 ? "allowance.over" : "allowance.used", amounts)),
      h("span", t("allowance.pace", amounts)),
      cycle.runs_out_on &&
        h("span.warning", t("allowance.runsOut", { day: format.when(cycle.runs_out_on, "day") })),
      unknown > 0 && h("span", t("note.credits", { n: unknown })),
    ),
  );
}
