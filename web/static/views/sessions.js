// The list of sessions, and one session.

import { orderOf, sessionList, withoutFilters } from "../address.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { csvLink, opensItsLink, pager, table } from "../table.js";
import { unitOf } from "../units.js";
import { legend, link, named, panel, partsIn, tools } from "../widgets.js";
import { callList } from "./calls.js";
import { barColumn, hitColumn, nameColumns, timeIn } from "./columns.js";
import { contextChart } from "./context.js";
import { nothingMatches } from "./notices.js";
import { headline, notes, rowTotal, starNote } from "./summary.js";

const usersOf = (row) => [named(row.first_user), row.first_user !== row.last_user && ", …"];
const isCut = (row) => row.whole?.calls > row.calls;

export function sessions(answer, state) {
  if (!answer.groups) return nothingMatches(state);
  const { rows } = answer;
  const unit = unitOf(state.unit, answer);
  const open = (row) => [
    link(
      { session: row.session ?? "", sort: null, list_page: state.page, list_sort: state.sort },
      { class: "id", title: row.session, "data-key": `session ${row.session ?? ""}` },
      row.short_id ?? t("noSession"),
    ),
    isCut(row) && h("span.badge", { "data-mark": "cut", title: outside(row, unit) }, t("cut")),
  ];
  const columns = [
    { title: t("session"), kind: "key", sort: "session", cell: open },
    ...nameColumns(answer, { user: usersOf, project: (row) => named(row.main_project) }),
    {
      title: t("started"),
      kind: "wide time",
      sort: "-start",
      cell: (row) => timeIn(answer, (row.whole ?? row).started_at),
    },
    {
      title: t("lastCall"),
      kind: "time wraps",
      sort: "-time",
      cell: (row) => timeIn(answer, row.last_call_at),
    },
    {
      title: t("calls"),
      kind: "number roomy",
      sort: "-calls",
      cell: (row) => format.exact(row.calls),
    },
    hitColumn(),
    barColumn(answer, unit),
    {
      title: unit.label,
      kind: "number starred",
      sort: "-amount",
      cell: (row) => rowTotal(row, unit),
    },
  ];
  const title = t("nSessions", { n: answer.groups });
  const rowAttributes = () => ({ class: "opens", onclick: opensItsLink });
  return [
    headline(answer),
    panel(
      title,
      tools(legend(partsIn(rows, unit)), csvLink("sessions", answer.groups)),
      table(title, columns, rows, { rowAttributes, order: orderOf(state) }),
      starNote(rows, unit),
      rows.some(isCut) && h("p.hint", t("cut.what")),
      pager(answer),
    ),
    notes(answer),
  ];
}

export function session(answer, state, feeds) {
  const { session: row } = answer;
  const heading = h(
    "div.crumbs",
    link(sessionList(state), {}, `← ${t("view.sessions")}`),
    h("h2.id", named(row?.session ?? (state.session || t("noSession")))),
    row && facts(answer, row.whole),
  );
  const everything = { ...withoutFilters(state), since: "all", until: null };
  const rest =
    row &&
    isCut(row) &&
    h(
      "p.outside",
      h("span", outside(row, unitOf(state.unit, answer))),
      link(everything, { "data-key": "whole" }, t("showWhole")),
    );
  if (!answer.groups) return [heading, rest || nothingMatches(state)];
  return [
    heading,
    rest,
    headline(answer),
    row && h("div.later", { id: "context" }, contextChart(feeds.context, state)),
    callList(answer, state, { isOneSession: true }),
    notes(answer),
  ];
}

function facts(answer, whole) {
  const fact = (key, value) => h("div", h("dt", t(key)), h("dd", value));
  return h(
    "dl.facts",
    answer.is_hub && fact("dimension.user", usersOf(whole)),
    fact("dimension.project", named(whole.main_project)),
    fact("started", timeIn(answer, whole.started_at)),
    fact("lastCall", timeIn(answer, whole.last_call_at)),
  );
}

/** What of a session the range and the filters leave out. */
function outside(row, unit) {
  const [n, whole] = [row.whole.calls - row.calls, unit.total(row.whole)];
  const rest = whole - (unit.total(row) ?? 0);
  if (!(rest > 0)) return t("outside.calls", { n });
  const amount = (value) => t(`amount.${unit.name}`, { n: unit.exact(value) });
  return t("outside", { n, rest: amount(rest), whole: amount(whole) });
}
