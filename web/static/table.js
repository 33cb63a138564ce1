// Tables: their columns, sorting and pages, and the link that saves one.

import { current } from "./address.js";
import { h } from "./dom.js";
import { t } from "./language.js";
import { downloadPath } from "./requests.js";
import { link } from "./widgets.js";

// As in downloads.py.
const MOST_ROWS_SAVED = 20_000;

/**
 * Each column is `{ title, cell(row), kind, sort }`. `kind` holds its CSS classes, and `sort` is the
 * order that a first click on its heading gives. `order` is the one in force.
 */
export function table(label, columns, rows, { rowAttributes = () => ({}), order } = {}) {
  const head = columns.map((column) => heading(column, order));
  const cells = (row) => columns.map(({ cell, kind }) => h("td", { class: kind }, cell(row)));
  const body = rows.map((row) => h("tr", rowAttributes(row), cells(row)));
  const whole = h("table", { "aria-label": label }, h("thead", h("tr", head)), h("tbody", body));
  return h("div.scroll", { "data-key": `table ${label}` }, whole);
}

function heading({ title, kind, sort }, order) {
  if (!sort) return h("th", { scope: "col", class: kind }, title);
  const name = sort.replace("-", "");
  const direction = { [name]: "ascending", [`-${name}`]: "descending" }[order];
  const next = { ascending: `-${name}`, descending: name }[direction] ?? sort;
  const attributes = { scope: "col", class: kind, "aria-sort": direction };
  return h("th", attributes, link({ sort: next }, { "data-key": `sort ${name}` }, title));
}

/** For `table`: a click anywhere in the row follows its link. */
export function opensItsLink(event) {
  if (!event.target.closest("a") && getSelection().isCollapsed) {
    const target = event.currentTarget.querySelector("a");
    target.focus({ preventScroll: true });
    target.click();
  }
}

export function pager({ page, pages }) {
  if (pages === 1) return null;
  const step = (key, to, possible) =>
    possible
      ? link({ page: to }, { class: "button", "data-key": key }, t(key))
      : h("span.button", { "aria-disabled": "true" }, t(key));
  return h(
    "nav.pager",
    { "aria-label": t("pages") },
    step("previous", page - 1, page > 1),
    h("span", t("pageOf", { page, pages })),
    step("next", page + 1, page < pages),
  );
}

/** Saves every page of the table `name`, which has `rows` of them in all. */
export function csvLink(name, rows) {
  if (rows > MOST_ROWS_SAVED) return h("span.aside", t("csv.tooLarge", { n: MOST_ROWS_SAVED }));
  const path = () => downloadPath(current(), name);
  // The press of this click may have ended the typing of a date.
  const onclick = ({ target }) => (target.href = path());
  const attributes = { href: path(), onclick, download: true, title: t("csv") };
  return h("a.csv", { ...attributes, "data-key": `csv ${name}` }, "CSV");
}
