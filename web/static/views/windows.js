// The subscriptions' windows: how much of each is used, and whether the pace reaches its limit.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { valueInWords } from "../names.js";
import { named, panel, segmentedBar, unknown } from "../widgets.js";
import { timeIn } from "./columns.js";

const [HOUR, DAY] = [60, 24 * 60];

export function windows(response) {
  const rows = response.windows;
  if (!rows.length) return null;
  const section = panel(
    t("windows"),
    h("span.aside", t("windows.aside")),
    h(
      "ol.budgets",
      rows.map((row) => item(row, response)),
    ),
    rows.some(({ state }) => state === "idle" || state === "reset") &&
      h("p.hint", t("windows.stale")),
  );
  section.dataset.panel = "windows";
  return section;
}

function item(row, response) {
  const time = (text) =>
    text?.startsWith(response.today) ? format.when(text, "clock") : text && timeIn(response, text);
  const isAlone = response.windows.every(
    (other) => other.product !== row.product || other.subscription === row.subscription,
  );
  const names = [valueInWords("product", row.product), !isAlone && row.subscription];
  const verdict = t(`windows.${row.state}`, { time: time(row.runs_out_at) });
  const isUrgent = row.state === "reached" || row.state === "runs_out";
  // Only a limit that is reached reads 100%.
  const share = row.state === "reached" ? row.share : Math.min(row.share, 0.999);
  return h(
    "li",
    h(
      "div",
      named([...names, lengthOf(row.minutes), row.name].filter(Boolean).join(" · ")),
      h(
        "p.hint",
        row.state !== "reset" && [t("windows.resets", { time: time(row.resets_at) }), " · "],
        t("windows.read", { time: time(row.read_at) }),
      ),
    ),
    segmentedBar([{ name: isUrgent ? "urgent" : "used", value: Math.min(share, 1) }], format.percent, 1),
    h(isUrgent ? "strong.number.warning" : "span.number", verdict),
    h("span.number", row.share == null ? unknown() : format.percent(share)),
  );
}

/** Some servers state a week as 10,079 minutes. */
function lengthOf(minutes) {
  if (minutes < HOUR) return t("nMinutes", { n: minutes });
  const hours = Math.round(minutes / HOUR);
  return (hours * HOUR) % DAY ? t("nHours", { n: hours }) : t("nDays", { n: (hours * HOUR) / DAY });
}
