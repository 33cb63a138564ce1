// The credit allowance. What was reported and what is estimated stay apart.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { legend, panel, segmentedBar, tools } from "../widgets.js";

export function allowance(cycle) {
  const [first, last] = [cycle.first_day, cycle.last_day].map((day) => format.when(day, "day"));
  const dates = h("span.aside", t("allowance.cycle", { first, last }));
  const write = (name) => format.exact(Math.abs(cycle[name]));
  const [credits, missing] = [write("credits"), cycle.calls_without_credits];
  if (cycle.left == null) {
    return panel(t("allowance"), dates, h("p", t("allowance.unknown", { credits, n: missing })));
  }
  const isOver = cycle.left < 0;
  const reported = Math.min(cycle.used ?? 0, cycle.credits);
  const parts = [
    { name: "reported", value: reported },
    { name: "estimated", value: Math.min(cycle.estimated ?? 0, cycle.credits - reported) },
    { name: "over", value: -cycle.left },
  ];
  const names = parts.filter((part) => part.value > 0).map((part) => part.name);
  const how = cycle.estimated ? "about" : missing ? "bound" : "exactly";
  const used = { credits, used: write("used"), estimated: write("estimated") };
  const pace = { pace: write("credits_per_day"), projected: write("projected") };
  return panel(
    t("allowance"),
    tools(names.length > 1 && legend(names), dates),
    segmentedBar(parts, format.exact, cycle.credits - Math.min(cycle.left, 0)),
    h(
      "p.sentences",
      h("strong", t(`allowance.${usedInWords(cycle)}`, used)),
      h("strong", t(`allowance.${isOver ? "over" : "left"}.${how}`, { n: write("left") })),
      h("span", t("allowance.pace", pace)),
      cycle.runs_out_on &&
        h("span.warning", t("allowance.runsOut", { day: format.when(cycle.runs_out_on, "day") })),
      cycle.unestimated_calls > 0 && h("span", t("unestimated", { n: cycle.unestimated_calls })),
    ),
  );
}

function usedInWords({ used, estimated, calls_without_credits: missing }) {
  if (used == null) return "estimated";
  if (estimated) return "both";
  return missing ? "atLeast" : "used";
}
