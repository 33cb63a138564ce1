// The largest groups of one dimension, with the figures by which they are compared.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t, wordFor } from "../language.js";
import { valueInWords } from "../names.js";
import { csvLink } from "../table.js";
import { unitOf } from "../units.js";
import { figure, known, link, named, panel, segmentedBar, tools } from "../widgets.js";
import { trouble } from "./notices.js";
import { headingOf, isUnbilled, rowTotal, starNote } from "./summary.js";

const SHOWN_AT_FIRST = 8;

/** On a hub, the users, and the teams if anyone has one. */
export function byUser({ data, error }, state, overview) {
  if (!data) return error && panel(t("by.user"), null, trouble(error));
  if (!data.is_hub || !data.rows.length) return null;
  const whole = { ...overview, total: data.total };
  return [
    breakdown("user", data, whole, state),
    data.teams?.rows.some((row) => row.team) && breakdown("team", data.teams, whole, state),
  ];
}

export function breakdown(dimension, { rows, groups }, response, state) {
  const unit = unitOf(state.unit, response);
  // Tokens do not say what a call cost. Credits do, if every call is billed in them.
  const { amounts, other_calls: others } = response.payment;
  const costUnit = unit.orCost(amounts.includes("credits") && !others);
  const [largest, whole] = [unit.total(rows[0]), unit.total(response.total)];
  const titles = [t("share"), t("cacheHit"), t(`perCall.${costUnit.name}`)];
  function item(row) {
    const value = unit.total(row);
    const key = { "data-key": `${dimension} ${row[dimension]}` };
    const perCall = { points: row.cost_points_per_call, credits: row.credits_per_call };
    const details = [
      value != null && whole > 0 && format.percent(value / whole),
      known(row.cache_hit_rate, format.percent),
      !isUnbilled(row, costUnit) && figure(costUnit.pick(perCall), costUnit),
    ];
    const name = named(valueInWords(dimension, row[dimension]));
    return h(
      "li",
      link({ [dimension]: row[dimension] ?? "" }, key, name),
      segmentedBar(unit.parts(row), unit.exact, largest),
      h("span.number.amount", rowTotal(row, unit)),
      details.map((detail, n) => h("span.number.share", { title: titles[n] }, detail)),
    );
  }
  const rest = rows.slice(SHOWN_AT_FIRST);
  const section = panel(
    wordFor("by", dimension),
    tools(csvLink(dimension, groups)),
    h(
      "div.ranking-head",
      [headingOf(unit), ...titles].map((title) => h("span", title)),
    ),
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
