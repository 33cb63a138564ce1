// The overview: headline figures, the chart, the findings, the calendar, and the largest groups.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { csvLink } from "../table.js";
import { unitOf } from "../units.js";
import { link, named, panel, segmentedBar, tools } from "../widgets.js";
import { allowance } from "./allowance.js";
import { budgets } from "./budgets.js";
import { calendar } from "./calendar.js";
import { chart } from "./chart.js";
import { lastContacts } from "./contacts.js";
import { findings } from "./findings.js";
import { nothingMatches, trouble } from "./notices.js";
import { headline, notes, rowTotal, starNote } from "./summary.js";

const SHOWN_AT_FIRST = 8;

/** The findings, users and contacts have `feeds` of their own, which arrive after the rest. */
export function overview(response, state, feeds) {
  const unit = unitOf(state.unit, response);
  const limits = [
    response.allowance && allowance(response.allowance),
    budgets(response.budgets, response.currency),
  ];
  const contacts = h("div.later", { id: "contacts" }, lastContacts(feeds.contacts));
  if (!response.series.length) {
    return [...limits, nothingMatches(state), calendar(response, unit), contacts];
  }
  return [
    headline(response),
    ...limits,
    chart(response, unit),
    h("div.later", { id: "findings" }, findings(feeds.findings)),
    response.products.groups > 1 &&
      breakdown("product", response.products, response.total, unit, response.product_titles),
    h(
      "div.pair",
      breakdown("model", response.models, response.total, unit),
      breakdown("project", response.projects, response.total, unit),
    ),
    calendar(response, unit),
    // Below the other panels, so that none moves when it arrives.
    h("div.later.pair", { id: "users" }, byUser(feeds.users, state)),
    contacts,
    notes(response),
  ];
}

/** On a hub, the users, and the teams if anyone has one. */
export function byUser({ data, error }, state) {
  if (!data) return error && panel(t("by.user"), null, trouble(error));
  if (!data.is_hub || !data.rows.length) return null;
  const unit = unitOf(state.unit, data);
  return [
    breakdown("user", data, data.total, unit),
    data.teams?.rows.some((row) => row.team) && breakdown("team", data.teams, data.total, unit),
  ];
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
    tools(h("span.aside", unit.label), csvLink(dimension, groups)),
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
