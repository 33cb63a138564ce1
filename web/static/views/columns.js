// Columns that the lists of sessions and of calls share.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { valueInWords } from "../names.js";
import { known, named, segmentedBar } from "../widgets.js";

const WITH_YEAR = { minute: "fullMinute", second: "fullSecond" };

/** With its year, unless that is the present one. */
export function timeIn({ today }, text, style = "minute") {
  return format.when(text, text.startsWith(today.slice(0, 4)) ? style : WITH_YEAR[style]);
}

/**
 * On a hub the user, then the project and the product. Each of `cells` writes one of them for a
 * row. A phone has room for one column, which then holds all.
 */
export function nameColumns(response, cells) {
  const column = (name, kind, cell = cells[name]) => {
    return { title: t(`dimension.${name}`), kind, sort: name, cell };
  };
  const all = (row) => [cells.project(row), narrowNames(response, cells, row)];
  return [
    response.is_hub && column("user", "name roomy"),
    column("project", "name", all),
    column("product", "name roomy"),
  ].filter(Boolean);
}

/** The names whose columns a phone has no room for. */
export function narrowNames({ is_hub: isHub }, { user, product }, row) {
  return [product, isHub && user].map((cell) => cell && h("p.hint.narrow", cell(row)));
}

export const productName = (product) => named(valueInWords("product", product));

export function hitColumn() {
  const cell = (row) => known(row.cache_hit_rate, format.percent);
  return { title: t("cacheHit"), kind: "number wide", sort: "-hit", cell };
}

/** A full bar is the largest row of any page. */
export function barColumn({ largest }, unit) {
  const cell = (row) => segmentedBar(unit.parts(row), unit.exact, unit.total(largest));
  return { title: t("parts"), kind: "bars roomy", cell };
}
