// The list of sessions, and one session.

import { orderOf, sessionList, withoutFilters } from "../address.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { csvLink, opensItsLink, pager, table } from "../table.js";
import { unitOf } from "../units.js";
import { badge, legend, link, named, panel, partsIn, tools } from "../widgets.js";
import { callList } from "./calls.js";
import { barColumn, hitColumn, nameColumns, productName, timeIn } from "./columns.js";
import { sessionContext } from "./context.js";
import { noSuchPage, noSuchSession, nothingMatches } from "./notices.js";
import { headingOf, headline, notes, rowTotal, starNote } from "./summary.js";

const usersOf = (row) => [named(row.first_user), row.first_user !== row.last_user && ", …"];
const isCut = (row) => row.whole?.calls > row.calls;

export function sessions(response, state) {
  if (!response.groups) return nothingMatches(state);
  if (response.page > response.pages) return noSuchPage(response);
  const { rows } = response;
  const unit = unitOf(state.unit, response);
  const open = (row) => [
    link(
      { session: row.session ?? "", sort: null, list_page: state.page, list_sort: state.sort },
      { class: "id", title: row.session, "data-key": `session ${row.session ?? ""}` },
      row.short_id ?? t("noSession"),
    ),
    isCut(row) && badge("cut", t("cut"), outside(row, unit)),
  ];
  const columns = [
    { title: t("session"), kind: "key", sort: "session", cell: open },
    ...nameColumns(response, {
      user: usersOf,
      product: (row) => productName(row.main_product),
      project: (row) => named(row.main_project),
    }),
    {
      title: t("started"),
      kind: "wide time",
      sort: "-start",
      cell: (row) => timeIn(response, (row.whole ?? row).started_at),
    },
    {
      title: t("lastCall"),
      kind: "time wraps",
      sort: "-time",
      cell: (row) => timeIn(response, row.last_call_at),
    },
    {
      title: t("calls"),
      kind: "number roomy",
      sort: "-calls",
      cell: (row) => format.exact(row.calls),
    },
    hitColumn(),
    barColumn(response, unit),
    {
      title: headingOf(unit),
      kind: "number starred",
      sort: "-amount",
      cell: (row) => rowTotal(row, unit),
    },
  ];
  const title = t("nSessions", { n: response.groups });
  const rowAttributes = () => ({ class: "opens", onclick: opensItsLink });
  return [
    headline(response),
    panel(
      title,
      tools(legend(partsIn(rows, unit)), csvLink("sessions", response.groups)),
      table(title, columns, rows, { rowAttributes, order: orderOf(state) }),
      starNote(rows, unit),
      rows.some(isCut) && h("p.hint", t("cut.what")),
      pager(response),
    ),
    notes(response),
  ];
}

export function session(response, state, feeds) {
  const { session: row } = response;
  const heading = h(
    "div.crumbs",
    link(sessionList(state), {}, `← ${t("view.sessions")}`),
    h("h2.id", named(row?.session ?? (state.session || t("noSession")))),
    row && facts(response, row.whole),
  );
  if (state.session && !row && !response.groups) return [heading, noSuchSession()];
  const everything = { ...withoutFilters(state), since: "all", until: null };
  const rest =
    row &&
    isCut(row) &&
    h(
      "p.outside",
      h("span", outside(row, unitOf(state.unit, response))),
      link(everything, { "data-key": "whole" }, t("showWhole")),
    );
  if (!response.groups) return [heading, rest || nothingMatches(state)];
  return [
    heading,
    rest,
    headline(response),
    row && h("div.later", { id: "context" }, sessionContext(feeds.context, state)),
    callList(response, state, { isOneSession: true }),
    notes(response),
  ];
}

function facts(response, whole) {
  const fact = (key, value) => h("div", h("dt", t(key)), h("dd", value));
  return h(
    "dl.facts",
    response.is_hub && fact("dimension.user", usersOf(whole)),
    fact("dimension.project", named(whole.main_project)),
    fact("dimension.product", productName(whole.main_product)),
    fact("started", timeIn(response, whole.started_at)),
    fact("lastCall", timeIn(response, whole.last_call_at)),
  );
}

/** What of a session the range and the filters leave out. */
function outside(row, unit) {
  const [n, whole] = [row.whole.calls - row.calls, unit.total(row.whole)];
  const rest = whole - (unit.total(row) ?? 0);
  if (!(rest > 0)) return t("outside.calls", { n });
  const amount = (value) => unit.inWords(value, unit.exact);
  return t("outside", { n, rest: amount(rest), whole: amount(whole) });
}
