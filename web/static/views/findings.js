// What stands out in the spending: the findings of `buddyledger why`.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { unitOf } from "../units.js";
import { link, panel, withCode } from "../widgets.js";
import { trouble } from "./notices.js";

/** Nothing, if nothing stands out. */
export function findings({ data, error }) {
  if (!data) return error && panel(t("findings"), null, trouble(error));
  if (!data.rows.length) return null;
  const unit = unitOf(data.unit, data);
  function item(finding) {
    const values = {
      ...finding,
      amount: unit.inWords(finding.amount),
      project: finding.project ?? t("unknown"),
      token_share: format.percent(finding.token_share),
      time: finding.local_time && format.when(finding.local_time, "minute"),
    };
    const changes = destination(finding);
    const more = changes && link(changes, { "data-key": `finding ${finding.kind}` }, t("look"));
    return h(
      "li",
      h("strong.number", format.percent(finding.share)),
      h("p", t(`finding.${finding.kind}`, values), " ", more),
    );
  }
  const aside = h("span.aside", withCode(t("findings.more")));
  return panel(t("findings"), aside, h("ul.findings", data.rows.map(item)));
}

function destination({ kind, session_id: session, model }) {
  if (session) return { view: "sessions", session };
  return {
    model: { model },
    subagents: { purpose: "subagent" },
    compactions: { purpose: "compaction" },
    long_context: { view: "calls", sort: "-amount" },
  }[kind];
}
