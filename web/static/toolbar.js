// The range, the unit and the filters.

import { go, withoutFilters } from "./address.js";
import { byId, fill, h } from "./dom.js";
import { t, wordFor } from "./language.js";
import { link, switcher, unitSwitcher } from "./widgets.js";

const PRESETS = ["today", "7d", "30d", "90d", "all"];
const ALWAYS_OFFERED = ["model", "project"];
const [since, until] = [byId("since"), byId("until")];
// It stays true, so that the switch keeps its shape from one selection to the next.
let hasCredits = false;

for (const input of [since, until]) input.addEventListener("change", chooseDates);

function chooseDates({ target }) {
  // A date that is still being typed is invalid, as in the year 0020.
  if (!since.validity.valid || !until.validity.valid) return;
  if (since.value && until.value && since.value > until.value) {
    (target === since ? until : since).value = target.value;
  }
  go({ since: since.value || "all", until: until.value || null }, { replace: true });
}

/** `answer` says which days the range means. It is null while that is not known. */
export function drawRange(state, answer) {
  const presets = PRESETS.map((name) => [name, t(`range.${name}`)]);
  const choose = (name) => go({ since: name, until: null });
  fill(
    byId("presets"),
    switcher("range", t("range"), presets, !state.until && state.since, choose),
  );
  hasCredits ||= answer?.total.credits != null;
  fill(byId("units"), state.view !== "coverage" && unitSwitcher(state.unit, hasCredits));
  const days = new Map([
    [since, answer?.first_day],
    [until, answer?.last_day],
  ]);
  for (const [input, day] of days) {
    input.ariaLabel = t(input.id);
    if (answer && input !== document.activeElement) input.value = day ?? "";
  }
}

export function drawFilters(state, choices) {
  const offered = new Map(Object.entries(choices ?? { model: [], project: [] }));
  const selects = [...new Set([...offered.keys(), ...state.filters.keys()])]
    .map((name) => [name, offered.get(name) ?? [], state.filters.get(name)])
    .filter(([name, values, chosen]) => {
      return chosen || ALWAYS_OFFERED.includes(name) || values.filter(Boolean).length > 1;
    })
    .map((parts) => filter(...parts));
  const clear = link(withoutFilters(state), { class: "clear" }, t("clearFilters"));
  fill(byId("filters"), selects, state.filters.size > 0 && clear);
}

function filter(name, values, chosen) {
  const write = (value) => (name === "purpose" ? wordFor("mark", value) : value) || t("unknown");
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
