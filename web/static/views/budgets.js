// The budgets other than the credit allowance, a row for each or for each of its groups.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t, wordFor } from "../language.js";
import { valueInWords } from "../names.js";
import { named, panel, segmentedBar, unknown, withCode } from "../widgets.js";

export function budgets({ rows, groups }, currency) {
  if (!rows.length) return null;
  const more = groups - rows.length;
  return panel(
    t("budgets"),
    h("span.aside", t("budgets.aside")),
    h(
      "ol.budgets",
      rows.map((row) => item(row, currency)),
    ),
    more > 0 && h("p.hint", withCode(t("budgets.more", { n: more }))),
  );
}

/** A name in the budget's `where` that selects no call. */
function unmatched({ dimension, value, nearest, is_ambiguous: isAmbiguous }) {
  const values = { filter: `${dimension} = "${value}"`, names: nearest.join(", ") };
  if (isAmbiguous) return t("budgets.ambiguous", values);
  return t(nearest.length ? "budgets.misspelt" : "budgets.unmatched", values);
}

/** The title of a budget that has no name. */
function titleOf({ unit, period, each, unnamed_where: where }) {
  const values = {
    unit: t(`budgets.unit.${unit}`),
    period: t(`budgets.per.${period}`),
    each: each && wordFor("dimension", each).toLowerCase(),
  };
  const filters = Object.entries(where).map(([name, chosen]) => {
    const names = chosen.map((value) => valueInWords(name, value) || t("unknown")).join(", ");
    return t("budgets.where", { dimension: wordFor("dimension", name), names });
  });
  return [t(each ? "budgets.titleForEach" : "budgets.title", values), ...filters].join(" · ");
}

function item(row, currency) {
  const write = (value) =>
    row.unit === "money" ? format.money(value, currency) : format.short(value);
  const reported = Math.min(row.used ?? 0, row.limit);
  const parts = [
    { name: "reported", value: reported },
    { name: "estimated", value: Math.min(row.estimated ?? 0, row.limit - reported) },
    { name: "over", value: -row.left },
  ];
  const sign = row.estimated ? "~" : row.unreported_calls ? "≥" : "";
  const used = row.left == null ? "?" : sign + write((row.used ?? 0) + (row.estimated ?? 0));
  // Only a spent budget reads 100%.
  const share = row.spent ? row.share : Math.min(row.share, 0.999);
  const day = row.runs_out_on && format.when(row.runs_out_on, "day");
  return h(
    "li",
    h(
      "div",
      named(row.unnamed_where ? titleOf(row) : row.name),
      row.group != null && [" · ", named(valueInWords(row.each, row.group) || null)],
      h(
        "p.hint",
        t(`budgets.period.${row.period}`),
        row.spent && [" · ", h("strong.warning", t("budgets.spent"))],
        day && [" · ", h("span.warning", t("budgets.runsOut", { day }))],
      ),
      row.unmatched.map((miss) => h("p.hint", h("span.warning", unmatched(miss)))),
    ),
    segmentedBar(parts, write, row.limit - Math.min(row.left, 0)),
    h("span.number", t(`budgets.of.${row.unit}`, { used, limit: write(row.limit) })),
    h("span.number.share", row.share == null ? unknown() : format.percent(share)),
  );
}
