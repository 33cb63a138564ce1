// Columns that the lists of sessions and of calls share.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { known, segmentedBar } from "../widgets.js";

const WITH_YEAR = { minute: "fullMinute", second: "fullSecond" };

/** With its year, unless that is the present one. */
export function timeIn({ today }, text, style = "minute") {
  return format.when(text, text.startsWith(today.slice(0, 4)) ? style : WITH_YEAR[style]);
}

/** The project, and on a hub the user. A phone has room for one column, which then holds both. */
export function nameColumns({ is_hub: isHub }, { user, project }) {
  const both = (row) => [project(row), isHub && h("p.hint.narrow", user(row))];
  return [
    isHub && { title: t("dimension.user"), kind: "name roomy", sort: "user", cell: user },
    { title: t("dimension.project"), kind: "name", sort: "project", cell: both },
  ].filter(Boolean);
}

export function hitColumn() {
  const cell = (row) => known(row.cache_hit_rate, format.percent);
  return { title: t("cacheHit"), kind: "number wide", sort: "-hit", cell };
}

/** A full bar is the largest row of any page. */
export function barColumn({ largest }, unit) {
  const cell = (row) => segmentedBar(unit.parts(row), unit.exact, unit.total(largest));
  return { title: t("parts"), kind: "bars roomy", cell };
}
