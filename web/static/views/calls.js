// Lists of calls: all that are selected, or one session's.

import { openCard, orderOf } from "../address.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { csvLink, opensItsLink, pager, table } from "../table.js";
import { unitOf } from "../units.js";
import {
  badge,
  badges,
  figure,
  known,
  legend,
  link,
  named,
  panel,
  partsIn,
  tools,
} from "../widgets.js";
import { barColumn, hitColumn, nameColumns, narrowNames, productName, timeIn } from "./columns.js";
import { noSuchPage, nothingMatches } from "./notices.js";
import { breakInWords } from "./steps.js";
import { billBelow, headingOf, headline, notes } from "./summary.js";

export function calls(response, state) {
  if (!response.groups) return nothingMatches(state);
  const list = callList(response, state, { isOneSession: false });
  return [headline(response), list, notes(response)];
}

export function callList(response, state, { isOneSession }) {
  if (response.page > response.pages) return noSuchPage(response);
  const { rows } = response;
  const unit = unitOf(state.unit, response);
  const order = orderOf(state);
  const before = (response.page - 1) * response.page_size;
  function open({ call_id: id, local_time: time }) {
    const attributes = { open: () => openCard(id), "data-key": `call ${id}` };
    return link({ call: id }, attributes, timeIn(response, time, "second"));
  }
  const cells = {
    user: (call) => named(call.user_id),
    product: (call) => productName(call.product),
    project: (call) => named(call.project),
  };
  const names = nameColumns(response, cells);
  function model(call) {
    const step = response.cache_breaks[call.call_id];
    return [
      h("span.marked", named(call.model), badges(call), step && badge("break", t("mark.break"))),
      step && h("p.hint", breakInWords(step, unit, { brief: true })),
      !isOneSession && narrowNames(response, cells, call),
    ];
  }
  const columns = [
    { title: "#", kind: "ordinal roomy", cell: (call) => String(before + rows.indexOf(call) + 1) },
    { title: t("time"), kind: "time wraps", sort: "time", cell: open },
    ...(isOneSession ? [] : names.map((column) => ({ ...column, kind: "name roomy" }))),
    { title: t("dimension.model"), kind: "name", sort: "model", cell: model },
    {
      title: t("firstToken"),
      kind: "number wide",
      sort: "-first_token",
      cell: (call) => known(call.first_token_ms, format.duration),
    },
    {
      title: t("perSecond.tokens"),
      kind: "number wide",
      sort: "-speed",
      cell: (call) => known(call.output_tokens_per_second, (n) => format.exact(n, 0)),
    },
    hitColumn(),
    barColumn(response, unit),
    {
      title: headingOf(unit),
      kind: "number",
      sort: "-amount",
      cell: (call) => [figure(unit.total(call), unit), billBelow(call, unit)],
    },
  ];
  const rowAttributes = ({ purpose }) => ({
    class: "opens",
    onclick: opensItsLink,
    "data-purpose": purpose,
  });
  const title = t(order === "time" ? "callsInOrder" : "view.calls");
  return panel(
    title,
    tools(legend(partsIn(rows, unit)), csvLink("calls", response.groups)),
    table(title, columns, rows, { rowAttributes, order }),
    pager(response),
  );
}
