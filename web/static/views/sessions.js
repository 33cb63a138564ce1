// The list of sessions, and one session's calls in order.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { unitOf } from "../units.js";
import {
  badges,
  figure,
  known,
  legend,
  link,
  named,
  opensItsLink,
  pager,
  panel,
  partsIn,
  segmentedBar,
  table,
} from "../widgets.js";
import { nothingMatches } from "./notices.js";
import { headline, notes, rowTotal, starNote } from "./summary.js";

const LONG_ID = 20;

const hasSeveralUsers = (row) => row.first_user !== row.last_user;

export function sessions(answer, state) {
  if (!answer.groups) return nothingMatches(state);
  const { rows } = answer;
  const unit = unitOf(state.unit, answer);
  const open = ({ session: id }) => {
    const text = id?.length > LONG_ID ? id.slice(0, 8) : (id ?? t("noSession"));
    return link(
      { session: id ?? "" },
      { class: "id", title: id, "data-key": `session ${id}` },
      text,
    );
  };
  const time = (text) =>
    format.when(text, text.startsWith(answer.today.slice(0, 4)) ? "minute" : "fullMinute");
  const hasUsers = hasSeveralUsers(answer.total);
  const user = (row) => [named(row.first_user), hasSeveralUsers(row) && ", …"];
  const columns = [
    { title: t("session"), kind: "key", cell: open },
    ...(hasUsers ? [{ title: t("dimension.user"), kind: "name fluid", cell: user }] : []),
    {
      title: t("dimension.project"),
      // A phone has room for one name.
      kind: hasUsers ? "name roomy" : "name fluid",
      cell: (row) => named(row.main_project),
    },
    { title: t("started"), kind: "wide time", cell: (row) => time(row.started_at) },
    { title: t("lastCall"), kind: "time wraps", cell: (row) => time(row.last_call_at) },
    { title: t("calls"), kind: "number roomy", cell: (row) => format.exact(row.calls) },
    hitColumn(),
    barColumn(rows, unit),
    { title: unit.label, kind: "number starred", cell: (row) => rowTotal(row, unit) },
  ];
  const title = t("nSessions", { n: answer.groups });
  const list = table(title, columns, rows, () => ({ class: "opens", onclick: opensItsLink }));
  return [
    headline(answer),
    panel(title, legend(partsIn(rows, unit)), list, starNote(rows, unit), pager(answer)),
    notes(answer),
  ];
}

export function session(answer, state) {
  const { rows } = answer;
  const heading = h(
    "div.crumbs",
    link({ session: null }, {}, `← ${t("view.sessions")}`),
    h("h2.id", named(state.session || t("noSession"))),
    rows[0]?.project && state.session !== "" && h("span.chip", named(rows[0].project)),
  );
  if (!rows.length && answer.page === 1) return [heading, nothingMatches(state)];
  const unit = unitOf(state.unit, answer);
  const before = (answer.page - 1) * answer.page_size;
  const open = (call) =>
    link(
      { call: call.call_id },
      { "data-key": `call ${call.call_id}` },
      format.when(call.local_time, "second"),
    );
  const speed = (call) => known(call.output_tokens_per_second, (n) => format.exact(n, 0));
  const columns = [
    { title: "#", kind: "ordinal roomy", cell: (call) => String(before + rows.indexOf(call) + 1) },
    { title: t("time"), kind: "time", cell: open },
    {
      title: t("dimension.model"),
      kind: "name",
      cell: (call) => h("span.marked", named(call.model), badges(call)),
    },
    {
      title: t("firstToken"),
      kind: "number wide",
      cell: (call) => known(call.first_token_ms, format.duration),
    },
    { title: t("perSecond.tokens"), kind: "number wide", cell: speed },
    hitColumn(),
    barColumn(rows, unit),
    { title: unit.label, kind: "number", cell: (call) => figure(unit.total(call), unit) },
  ];
  const row = (call) => ({ class: "opens", onclick: opensItsLink, "data-purpose": call.purpose });
  const list = table(t("callsInOrder"), columns, rows, row);
  return [
    heading,
    headline(answer),
    panel(t("callsInOrder"), legend(partsIn(rows, unit)), list, pager(answer)),
    notes(answer),
  ];
}

function hitColumn() {
  const cell = (row) => known(row.cache_hit_rate, format.percent);
  return { title: t("cacheHit"), kind: "number wide", cell };
}

function barColumn(rows, unit) {
  const largest = Math.max(...rows.map((row) => unit.total(row) ?? 0));
  const cell = (row) => segmentedBar(unit.parts(row), unit.exact, largest);
  return { title: t("parts"), kind: "bars roomy", cell };
}
