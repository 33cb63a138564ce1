// The range, the unit and the filters.

import { go, isFilter, withoutFilters } from "./address.js";
import { drawDates } from "./dates.js";
import { byId, fill, h } from "./dom.js";
import { t, wordFor } from "./language.js";
import { link, switcher, unitSwitcher } from "./widgets.js";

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
const ALWAYS_OFFERED = ["model", "project"];
const WORDS_OF_VALUES = { purpose: "mark", status: "mark", conflict: "flag", sources: "source" };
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

export function drawFilters(state, choices) {
  const offered = new Map(Object.entries(choices ?? { model: [], project: [] }));
  const selects = [...new Set([...offered.keys(), ...state.filters.keys()])]
    .filter(isFilter) // A kept attribute may be called as a parameter of the page is, such as unit.
    .map((name) => [name, offered.get(name) ?? [], state.filters.get(name)])
    .filter(([name, values, chosen]) => {
      return chosen || ALWAYS_OFFERED.includes(name) || values.filter(Boolean).length > 1;
    })
    .map((parts) => filter(...parts));
  const clear = link(withoutFilters(state), { class: "clear" }, t("clearFilters"));
  fill(byId("filters"), selects, state.filters.size > 0 && clear);
}

function filter(name, values, chosen) {
  const inWords = (value) =>
    value.split("+").map((code) => wordFor(WORDS_OF_VALUES[name], code)).join(" + ");
  const write = (value) =>
    (Object.hasOwn(WORDS_OF_VALUES, name) ? inWords(value) : value) || t("unknown");
  // The address may hold several values, or one that the range does not have.
  const listed = chosen?.length === 1 && values.includes(chosen[0]);
  const options = [
    { value: null, text: t("all"), selected: !chosen },
    chosen && !listed && { value: chosen[0], text: chosen.map(write).join(", "), selected: true },
    ...values.map((value) => ({
      value,
      text: write(value),
      selected: listed && value === chosen[0],
    })),
  ].filter(Boolean);
  const choose = ({ target }) => go({ [name]: options[target.selectedIndex].value });
  const label = wordFor("dimension", name);
  const select = h(
    "select",
    { "aria-label": label, "data-key": `filter ${name}`, onchange: choose },
    options.map(({ text, selected }) => h("option", { selected }, text)),
  );
  return h("label.filter", { "data-active": Boolean(chosen) }, h("span", label), select);
}
