// What stands out in the spending: the findings of `buddyledger why`.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { unitOf } from "../units.js";
import { link, panel, withCode } from "../widgets.js";
import { trouble } from "./notices.js";

/** The panel of findings, or null if nothing stands out. */
export function findings({ data, error }) {
  if (!data) return error && panel(t("findings"), null, trouble(error));
  if (!data.rows.length) return null;
  const ways = [...new Set(data.rows.map((row) => row.paid_in))];
  const section = (way) => [
    way && h("h3", t(`paidIn.${way}`)),
    h(
      "ul.findings",
      data.rows.filter((row) => row.paid_in === way).map((row) => item(row, data)),
    ),
  ];
  const aside = h("span.aside", withCode(t(ways[0] ? "findings.moreOfEach" : "findings.more")));
  return panel(t("findings"), aside, ways.map(section));
}

function item(finding, response) {
  const values = {
    ...finding,
    amount: unitOf(finding.unit, response).inWords(finding.amount),
    project: finding.project ?? t("unknown"),
    token_share: format.percent(finding.token_share),
    time: finding.local_time && format.when(finding.local_time, "minute"),
  };
  const changes = destination(finding);
  const key = { "data-key": `finding ${finding.paid_in} ${finding.kind}` };
  return h(
    "li",
    h("strong.number", format.percent(finding.share)),
    h("p", t(`finding.${finding.kind}`, values), " ", changes && link(changes, key, t("look"))),
  );
}

function destination({ kind, session_id: session, model }) {
  if (session) return { view: "sessions", session };
  return {
    model: { model },
    cheaper_model: { model },
    subagents: { purpose: "subagent" },
    compactions: { purpose: "compaction" },
    long_context: { view: "calls", sort: "-amount" },
  }[kind];
}
