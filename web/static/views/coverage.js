// Coverage: what each source saw, and what adding up their records would have claimed.

import { viewAnew } from "../address.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { t, wordFor } from "../language.js";
import { csvLink, table } from "../table.js";
import { unitOf } from "../units.js";
import {
  figure,
  known,
  legend,
  link,
  panel,
  segmentedBar,
  sourceChips,
  tile,
  tools,
  withCode,
} from "../widgets.js";
import { nothingMatches } from "./notices.js";

export function coverage(response, state) {
  const { total, uncounted, skipped_records: skipped } = response;
  const notes = h(
    "ul.notes",
    uncounted.map(({ reason, records: n, tokens }) => {
      const what = t("note.uncounted", { n, tokens: format.exact(tokens) });
      return h("li", what, wordFor("uncounted", reason));
    }),
    skipped > 0 && h("li", withCode(t("note.skipped", { n: skipped }))),
  );
  if (!response.rows.length) return [nothingMatches(state), notes];
  const tokens = unitOf("tokens", response);
  const twice = total.claimed_tokens == null ? null : total.claimed_tokens - total.total_tokens;
  const exactly = (n) => n != null && t("exactly", { n: format.exact(n) });
  const without =
    total.calls_without_counts > 0 && t("without.counts", { n: total.calls_without_counts });
  const share =
    total.claimed_tokens > 0 &&
    t("ofPlainSum", { n: format.percent(twice / total.claimed_tokens) });
  const split = [
    { name: "reconciled", value: total.total_tokens },
    { name: "repeated", value: twice },
  ];
  const sums = {
    claimed: format.exact(total.claimed_tokens),
    used: format.exact(total.total_tokens),
  };
  return [
    h(
      "dl.tiles",
      tile(
        "claimed",
        t("plainSum"),
        figure(total.claimed_tokens, tokens),
        [exactly(total.claimed_tokens)],
      ),
      tile(
        "tokens",
        t("reconciled"),
        figure(total.total_tokens, tokens),
        [exactly(total.total_tokens)],
        [without],
      ),
      tile("avoided", t("avoided"), figure(twice, tokens), [share]),
      tile("conflicts", t("conflicts"), conflicts(total), [t("conflicts.what")]),
    ),
    panel(
      t("countedOnce"),
      legend(split.map((part) => part.name)),
      segmentedBar(split, format.exact),
      h("p.sentences", t("plainSum.what", sums)),
    ),
    panel(
      t("eachSource"),
      null,
      bySource(response.sources, total.calls, tokens),
      h("p.hint", t("eachSource.what")),
    ),
    panel(
      t("together"),
      tools(csvLink("coverage", response.rows.length)),
      byCombination(response.rows, tokens),
      h("p.hint", t("copies.what")),
    ),
    notes,
  ];
}

function count(title, name, kind = "") {
  return { title: t(title), kind: `number ${kind}`, cell: (row) => known(row[name], format.exact) };
}

/** The number of conflicts, as a link to their calls. */
function conflicts({ conflicts: n, sources }) {
  if (!n) return format.exact(n);
  const changes = { ...viewAnew("calls"), conflict: "yes", ...(sources && { sources }) };
  return link(changes, { "data-key": `conflicts ${sources}` }, format.exact(n));
}

/** Where one source alone claims more than was used, it holds some calls more than once. */
function copies({ sources, claimed_tokens: claimed, total_tokens: used }) {
  const n = claimed - used;
  return !sources.includes("+") && n > 0 && h("p.hint", t("copies", { n }));
}

function tokenColumn(unit, title, name, kind = "") {
  return { title: t(title), kind: `number ${kind}`, cell: (row) => figure(row[name], unit) };
}

function bySource(rows, calls, unit) {
  const name = ({ source }) => [
    h("strong", wordFor("source", source)),
    h("p.hint", wordFor("about", source)),
  ];
  const bar = (row) => segmentedBar([{ name: "seen", value: row.calls }], format.exact, calls);
  const columns = [
    { title: t("source"), kind: "prose", cell: name },
    { title: t("shareOfCalls"), kind: "bars roomy", cell: bar },
    {
      title: "%",
      kind: "number roomy",
      cell: (row) => known(calls ? row.calls / calls : null, format.percent),
    },
    count("part.seen", "calls"),
    tokenColumn(unit, "unit.tokens", "total_tokens"),
    count("seenAlone", "alone"),
    tokenColumn(unit, "tokensAlone", "tokens_alone", "roomy"),
  ];
  return table(t("eachSource"), columns, rows);
}

function byCombination(rows, unit) {
  const columns = [
    { title: t("seenBy"), kind: "prose", cell: (row) => [sourceChips(row.sources), copies(row)] },
    count("calls", "calls"),
    { title: t("conflicts"), kind: "number roomy", cell: conflicts },
    count("noCounts", "calls_without_counts", "roomy"),
    tokenColumn(unit, "plainSum", "claimed_tokens"),
    tokenColumn(unit, "reconciled", "total_tokens"),
  ];
  return table(t("together"), columns, rows);
}
