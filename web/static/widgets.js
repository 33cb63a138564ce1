// Small pieces that several views use.

import { addressWith, go, UNITS } from "./address.js";
import { h } from "./dom.js";
import { t, wordFor } from "./language.js";
import { valueInWords } from "./names.js";

/** A real link, so it can open in another tab. A plain click stays here, and calls `open`. */
export function link(changes, { open = () => go(changes), ...attributes }, ...children) {
  function follow(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    open();
  }
  return h("a", { href: addressWith(changes), onclick: follow, ...attributes }, children);
}

/** A row of buttons of which one is pressed. `options` are `[value, label]`. */
export function switcher(key, label, options, chosen, choose) {
  const button = ([value, text]) => {
    const state = { "aria-pressed": String(value === chosen), "data-key": `${key} ${value}` };
    return h("button", { type: "button", onclick: () => choose(value), ...state }, text);
  };
  return h("div.switcher", { role: "group", "aria-label": label }, options.map(button));
}

export function unitSwitcher(chosen, hasCredits) {
  const offered = UNITS.filter((name) => name !== "credits" || hasCredits || name === chosen);
  const options = offered.map((name) => [name, t(`unit.${name}`)]);
  return switcher("unit", t("unit"), options, chosen, (unit) => go({ unit }, { replace: true }));
}

export function panel(title, aside, ...children) {
  return h("section.panel", h("div.panel-head", h("h2", title), aside), children);
}

/** For a panel's head, several things beside its title. */
export const tools = (...children) => h("div.tools", children);

export const swatch = (part) => h("i.swatch", { "data-part": part });

/** One bar of `{ name, value }` parts. It is full at `whole`, or else at their sum. */
export function segmentedBar(parts, write, whole) {
  const shown = parts.filter((part) => part.value > 0);
  const sum = shown.reduce((total, part) => total + part.value, 0);
  const describe = (part) => `${t(`part.${part.name}`)} ${write(part.value)}`;
  const segments = shown.map((part) => {
    const style = { flexGrow: (1000 * part.value) / sum };
    return h("i", { "data-part": part.name, title: describe(part), style });
  });
  const label =
    shown.map(describe).join(", ") || write(parts.some((p) => p.value === 0) ? 0 : null);
  const width = `${sum && (100 * sum) / (whole ?? sum)}%`;
  return h(
    "div.bar",
    { role: "img", "aria-label": label },
    h("div", { style: { width } }, segments),
  );
}

export function legend(names) {
  return h(
    "ul.legend",
    names.map((name) => h("li", swatch(name), t(`part.${name}`))),
  );
}

/** The names of the parts that any of the rows has. */
export function partsIn(rows, unit) {
  const all = rows.map(unit.parts);
  const names = all[0]?.map((part) => part.name) ?? [];
  return names.filter((_, index) => all.some((parts) => parts[index].value > 0));
}

/** A number, rounded for the eye, with the exact one on hover. */
export function figure(value, unit) {
  return value == null ? unknown() : h("span", { title: unit.exact(value) }, unit.short(value));
}

export const unknown = () => h("span.unknown", t("unknown"));
export const known = (value, write) => (value == null ? unknown() : write(value));

/** A name from the user's data. `bdi` keeps its writing direction from reordering its neighbours. */
export const named = (text) => known(text, () => h("bdi", { title: text }, text));

/** `details` and `warnings` are lists of lines, of which any may be false. */
export function tile(key, label, value, details, warnings = []) {
  return h(
    "div.tile",
    { "data-tile": key },
    h("dt", label),
    h("dd.value", value),
    details.map((detail) => detail && h("dd.detail", detail)),
    warnings.map((warning) => warning && h("dd.omission", warning)),
  );
}

export const hasSpecialTier = ({ tier }) => tier != null && tier !== "standard";

/** What sets a call apart from an ordinary one. */
export function badges(call) {
  const marks = [call.purpose, call.status, call.grain, call.conflict ? "conflict" : null];
  return [
    [...marks, call.partial ? "partial" : null]
      .filter((mark) => mark != null && !["main", "ok", "call"].includes(mark))
      .map((mark) => badge(mark, wordFor("mark", mark))),
    hasSpecialTier(call) && badge("tier", valueInWords("tier", call.tier), t("dimension.tier")),
  ];
}

export const badge = (mark, text, title) => h("span.badge", { "data-mark": mark, title }, text);

export function sourceChips(sources) {
  return h(
    "span.chips",
    sources.split("+").map((name) => h("span.chip", wordFor("source", name))),
  );
}

/** A phrase in which `backticks` mark commands. */
export function withCode(phrase) {
  return phrase.split("`").map((text, index) => (index % 2 ? h("code", text) : text));
}
