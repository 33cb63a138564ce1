// The overview: headline figures, the chart, the findings, the calendar, and the largest groups.

import { h } from "../dom.js";
import { unitOf } from "../units.js";
import { allowance } from "./allowance.js";
import { breakdown, byUser } from "./breakdowns.js";
import { budgets } from "./budgets.js";
import { calendar } from "./calendar.js";
import { chart } from "./chart.js";
import { lastContacts } from "./contacts.js";
import { findings } from "./findings.js";
import { nothingMatches } from "./notices.js";
import { howToForward } from "./setup.js";
import { headline, notes } from "./summary.js";
import { windows } from "./windows.js";

/** The findings, users and contacts have `feeds` of their own, which arrive after the rest. */
export function overview(response, state, feeds) {
  const unit = unitOf(state.unit, response);
  const limits = [
    windows(response),
    response.allowance && allowance(response.allowance),
    budgets(response.budgets, response.currency),
  ];
  const contacts = h("div.later", { id: "contacts" }, lastContacts(feeds.contacts));
  const howTo = response.reader_lacks_calls && howToForward();
  if (!response.series.length) {
    return [howTo, ...limits, nothingMatches(state), calendar(response, unit), contacts];
  }
  const by = (dimension, groups) => breakdown(dimension, groups, response, state);
  return [
    howTo,
    headline(response),
    ...limits,
    chart(response, unit),
    h("div.later", { id: "findings" }, findings(feeds.findings)),
    response.products.groups > 1 && by("product", response.products),
    h("div.pair", by("model", response.models), by("project", response.projects)),
    h(
      "div.pair",
      response.branches.rows.some((row) => row.branch) && by("branch", response.branches),
      response.tiers.groups > 1 && by("tier", response.tiers),
    ),
    calendar(response, unit),
    // Below the other panels, so that none moves when it arrives.
    h("div.later.pair", { id: "users" }, byUser(feeds.users, state, response)),
    contacts,
    notes(response),
  ];
}
