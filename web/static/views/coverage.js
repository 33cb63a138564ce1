// Coverage: what each source saw, and what adding up their records would have claimed.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t, wordFor } from "../language.js";
import { unitOf } from "../units.js";
import {
  figure,
  known,
  legend,
  panel,
  segmentedBar,
  sourceChips,
  table,
  tile,
  withCode,
} from "../widgets.js";
import { nothingMatches } from "./notices.js";

export function coverage(answer, state) {
  const { total, uncounted, skipped_records: skipped } = answer;
  const outside = { n: uncounted.calls, tokens: format.exact(uncounted.total_tokens) };
  const notes = h(
    "ul.notes",
    uncounted.calls > 0 && h("li", t("note.uncounted", outside)),
    skipped > 0 && h("li", withCode(t("note.skipped", { n: skipped }))),
  );
  if (!answer.rows.length) return [nothingMatches(state), notes];
  const tokens = unitOf("tokens", answer);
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
        exactly(total.claimed_tokens),
      ),
      tile(
        "tokens",
        t("reconciled"),
        figure(total.total_tokens, tokens),
        exactly(total.total_tokens),
        without,
      ),
      tile("avoided", t("avoided"), figure(twice, tokens), share),
      tile("conflicts", t("conflicts"), format.exact(total.conflicts), t("conflicts.what")),
    ),
    panel(
      t("countedOnce"),
      legend(split.map((part) => part.name)),
      segmentedBar(split, format.exact),
      h("p.sentences", t("plainSum.what", sums)),
    ),
    panel(t("eachSource"), null, bySource(answer.sources, total.calls)),
    panel(t("together"), null, byCombination(answer.rows)),
    notes,
  ];
}

function count(title, name, kind = "") {
  return { title: t(title), kind: `number ${kind}`, cell: (row) => known(row[name], format.exact) };
}

function bySource(rows, calls) {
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
      kind: "number",
      cell: (row) => known(calls ? row.calls / calls : null, format.percent),
    },
    count("part.seen", "calls"),
    count("seenAlone", "alone"),
  ];
  return table(t("eachSource"), columns, rows);
}

function byCombination(rows) {
  const columns = [
    { title: t("seenBy"), cell: (row) => sourceChips(row.sources) },
    count("calls", "calls"),
    count("conflicts", "conflicts", "roomy"),
    count("noCounts", "calls_without_counts", "roomy"),
    count("plainSum", "claimed_tokens"),
    count("reconciled", "total_tokens"),
  ];
  return table(t("together"), columns, rows);
}
