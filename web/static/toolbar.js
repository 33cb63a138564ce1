// The range and the unit.

import { go } from "./address.js";
import { drawDates } from "./dates.js";
import { byId, fill } from "./dom.js";
import { t } from "./language.js";
import { switcher, unitSwitcher } from "./widgets.js";

// A range that is over has an end. Any other runs up to today.
const PRESETS = {
  "today": null,
  "7d": null,
  "30d": null,
  "90d": null,
  "last-week": "last-week",
  "last-month": "last-month",
  "cycle": null,
  "all": null,
};
const DAY = /^\d{4}-\d\d-\d\d$/;
// It stays true, so that the switch keeps its shape from one selection to the next.
let hasCredits = false;

/** The feed's response says which days the range means. */
export function drawRange(state, { data, error }) {
  const presets = Object.keys(PRESETS).map((name) => [name, t(`range.${name}`)]);
  const chosen = PRESETS[state.since] === (state.until ?? null) && state.since;
  const choose = (name) => go({ since: name, until: PRESETS[name] });
  fill(byId("presets"), switcher("range", t("range"), presets, chosen, choose));
  hasCredits ||= data?.total.credits != null;
  fill(byId("units"), state.view !== "coverage" && unitSwitcher(state.unit, hasCredits));
  if (data) drawDates([data.first_day, data.last_day]);
  else drawDates(error && [state.since, state.until].map((day) => day?.match(DAY)?.[0]));
}
