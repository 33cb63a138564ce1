// The filters. Each chosen value has a list of its own, and one more list adds a value.

import { go, isFilter, newGesture, withoutFilters } from "./address.js";
import { afterClick } from "./clicks.js";
import { byId, fill, h } from "./dom.js";
import { t, wordFor } from "./language.js";
import { valueInWords } from "./names.js";
import { link } from "./widgets.js";

const ALWAYS_OFFERED = ["model", "project"];
// A browser joins the keys of up to a second apart into the start of a name.
const TYPING_MS = 1100;
const CHOOSING_KEYS = /^(.|Arrow.*|Page.*|Home|End)$/u;
/** While keys choose in a closed list, it is not drawn anew, which would forget those keys. */
let typing = null;
let latest = null;

export function drawFilters(state, choices) {
  latest = { state, choices };
  if (!typing) draw();
}

function draw() {
  const { state, choices } = latest;
  const offered = new Map(Object.entries(choices ?? { model: [], project: [] }));
  const filters = [...new Set([...offered.keys(), ...state.filters.keys()])]
    .filter(isFilter) // A kept attribute may be called as a parameter of the page is, such as unit.
    .map((name) => [name, offered.get(name) ?? [], state.filters.get(name) ?? []])
    .filter(([name, values, chosen]) => {
      return chosen.length || ALWAYS_OFFERED.includes(name) || values.filter(Boolean).length > 1;
    })
    .map((parts) => filter(...parts));
  const clear = link(withoutFilters(state), { class: "clear" }, t("clearFilters"));
  fill(byId("filters"), filters, state.filters.size > 0 && clear);
}

function filter(name, values, chosen) {
  const label = wordFor("dimension", name);

  /** The list for `chosen[index]`. Its first option is to have no value in that place. */
  function list(index, title, none) {
    const own = chosen[index];
    const free = values.filter((value) => value === own || !chosen.includes(value));
    // The address may hold a pattern, or a value that the range does not have.
    const options = own === undefined || free.includes(own) ? free : [own, ...free];
    function choose({ target: { selectedIndex } }) {
      const picked = selectedIndex ? [options[selectedIndex - 1]] : [];
      go({ [name]: chosen.toSpliced(index, 1, ...picked) }, { gesture: typing?.gesture });
    }
    const option = (value) =>
      h("option", { selected: value === own }, valueInWords(name, value) || t("unknown"));
    const attributes = { "aria-label": title, "data-key": `filter ${name} ${index}` };
    return h(
      index > 0 && own === undefined ? "select.add" : "select",
      { ...attributes, title, onchange: choose, onkeydown: noteKey },
      h("option", none),
      options.map(option),
    );
  }

  const canAdd = chosen.length > 0 && values.some((value) => !chosen.includes(value));
  return h(
    "div.filter",
    { "data-active": chosen.length > 0 },
    h("label", h("span", label), list(0, label, t(chosen.length > 1 ? "filter.remove" : "all"))),
    chosen.slice(1).map((_, n) => list(n + 1, `${label} ${n + 2}`, t("filter.remove"))),
    canAdd && list(chosen.length, t("filter.add", { label }), "+"),
  );
}

function noteKey({ key }) {
  if (key === "Tab" || key === "Enter") return finishTyping();
  if (!CHOOSING_KEYS.test(key)) return;
  clearTimeout(typing?.timer);
  typing = { gesture: typing?.gesture ?? newGesture(), timer: setTimeout(finishTyping, TYPING_MS) };
}

function finishTyping() {
  if (!typing) return;
  clearTimeout(typing.timer);
  typing = null;
  afterClick(draw);
}

// A press anywhere ends the typing.
addEventListener("mousedown", finishTyping);
