// On a hub: when each user was last heard from, and whose figures are not whole.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { valueInWords } from "../names.js";
import { table } from "../table.js";
import { badge, link, named, panel, withCode } from "../widgets.js";
import { timeIn } from "./columns.js";

const SHOWN_AT_LEAST = 8;

/** The kinds of trouble that a user has. */
function marksOf({ contact }) {
  if (!contact) return [];
  const noSidecar = contact.calls_without_counts + contact.calls_without_credits > 0;
  const { silent, incomplete } = contact;
  return Object.entries({ silent, incomplete, noSidecar }).flatMap(([n, is]) => (is ? [n] : []));
}

const hasGaps = ({ gaps }) => gaps.calls_without_counts + gaps.calls_without_credits > 0;
const needsALook = (row) => !row.contact || marksOf(row).length > 0 || hasGaps(row);

/** Every user, whatever the range and the filters: a silent one has no call in them. */
export function lastContacts({ data }) {
  if (!data?.rows.length) return null;
  const troubled = data.rows.filter(needsALook);
  const rows = [...troubled, ...data.rows.filter((row) => !needsALook(row))];
  const shown = Math.max(troubled.length, SHOWN_AT_LEAST);
  const advice = (mark) =>
    rows.some((row) => marksOf(row).includes(mark)) &&
    h("p.hint", withCode(t(`contacts.${mark}.how`, { n: data.recent_days })));
  const section = panel(
    t("contacts"),
    null,
    listing(rows.slice(0, shown), data),
    rows.length > shown &&
      h(
        "details",
        { "data-key": "more contacts" },
        h("summary", { "data-key": "show contacts" }, t("more", { n: rows.length - shown })),
        listing(rows.slice(shown), data),
      ),
    h("p.hint", t("contacts.gaps")),
    advice("noSidecar"),
    advice("incomplete"),
  );
  section.dataset.panel = "contacts";
  return section;
}

function listing(rows, response) {
  const who = ({ user }) => link({ user }, { "data-key": `heard ${user}` }, named(user));
  const mark = (name) => badge("error", t(`contacts.${name}`));
  const heard = (row) =>
    h(
      "span.marked",
      row.contact ? timeIn(response, row.contact.heard_at) : mark("never"),
      marksOf(row).map(mark),
    );
  const described = ({ version, products }) =>
    version
      ? `${version}: ${products.map((name) => valueInWords("product", name)).join(", ")}`
      : t("contacts.older");
  const sidecars = ({ contact }) =>
    contact?.sidecars.map((one) => h("div.hint", { title: t("contacts.sidecars") }, described(one)));
  const count = (name) => ({
    title: t(`contacts.${name}`),
    kind: "number wraps",
    cell: ({ gaps }) => format.exact(gaps[`calls_without_${name}`]),
  });
  const columns = [
    { title: t("contacts.user"), kind: "name", cell: who },
    { title: t("contacts.heard"), kind: "prose", cell: (row) => [heard(row), sidecars(row)] },
    count("counts"),
    count("credits"),
  ];
  return table(t("contacts"), columns, rows);
}
