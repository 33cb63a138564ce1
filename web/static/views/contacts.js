// On a hub: when each user was last heard from, and whose figures are not whole.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { table } from "../table.js";
import { link, named, panel, withCode } from "../widgets.js";

const SHOWN_AT_LEAST = 8;

const isShort = (row) => row.calls_without_counts + row.calls_without_credits > 0;
const needsALook = (row) => row.incomplete || row.silent || isShort(row);

/** Whatever the range and the filters: a silent user has no call in them. */
export function lastContacts({ data }) {
  if (!data?.rows.length) return null;
  const troubled = data.rows.filter(needsALook);
  const rows = [...troubled, ...data.rows.filter((row) => !needsALook(row))];
  const shown = Math.max(troubled.length, SHOWN_AT_LEAST);
  const days = { n: data.recent_days };
  const section = panel(
    t("contacts"),
    null,
    listing(rows.slice(0, shown)),
    rows.length > shown &&
      h(
        "details",
        { "data-key": "more contacts" },
        h("summary", { "data-key": "show contacts" }, t("more", { n: rows.length - shown })),
        listing(rows.slice(shown)),
      ),
    rows.some(isShort) && h("p.hint", t("contacts.short", days)),
    rows.some((row) => row.incomplete) && h("p.hint", withCode(t("contacts.incomplete.how"))),
  );
  section.dataset.panel = "contacts";
  return section;
}

function listing(rows) {
  const who = ({ user }) => link({ user }, { "data-key": `heard ${user}` }, named(user));
  const marks = (row) =>
    ["silent", "incomplete"]
      .filter((name) => row[name])
      .map((name) => h("span.badge", { "data-mark": "error" }, t(`contacts.${name}`)));
  const count = (name) => ({
    title: t(`contacts.${name}`),
    kind: "number",
    cell: (row) => format.exact(row[`calls_without_${name}`]),
  });
  const columns = [
    { title: t("contacts.user"), cell: who },
    { title: t("contacts.heard"), cell: (row) => [row.heard_at, " ", marks(row)] },
    count("counts"),
    count("credits"),
  ];
  return table(t("contacts"), columns, rows);
}
