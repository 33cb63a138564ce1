// What stands in for figures: the first run, an empty range, and failures.

import { withoutFilters } from "../address.js";
import { h } from "../dom.js";
import { language, t, wordFor } from "../language.js";
import { link, withCode } from "../widgets.js";

// The address is stated, because this sidecar may have another data folder than the shell's.
const ENV = `buddyledger env --endpoint '${location.origin}'`;
const SHELLS = {
  "bash, zsh": `eval "$(${ENV})"`,
  fish: `${ENV} | source`,
  PowerShell: `${ENV} | Invoke-Expression`,
};

export function setUp({ product_titles: titles }) {
  const anyOf = new Intl.ListFormat(language, { type: "disjunction" });
  const values = { products: anyOf.format(Object.values(titles)) };
  const step = (name, ...more) =>
    h("li", h("h3", t(`setUp.${name}`, values)), h("p", withCode(t(`setUp.${name}.how`))), more);
  const commands = Object.entries(SHELLS).map(([shell, line]) => [
    h("dt", shell),
    h("dd", h("code", line)),
  ]);
  return h(
    "section.panel.set-up",
    h("h2", t("setUp")),
    h("p.lead", t("setUp.lead")),
    h("ol", step("use"), step("telemetry", h("dl.commands", commands)), step("check")),
    h("p.hub", withCode(t("setUp.hub"))),
  );
}

export function nothingMatches(state) {
  const button = (changes, key) => link(changes, { class: "button" }, t(key));
  const isBounded = state.since !== "all" || Boolean(state.until);
  return h(
    "section.panel.nothing",
    h("h2", t("nothingMatches")),
    h(
      "div.actions",
      isBounded && button({ since: "all", until: null }, "showAllTime"),
      state.filters.size > 0 && button(withoutFilters(state), "clearFilters"),
    ),
  );
}

export function trouble({ code, reason, value }, showsOlderFigures = false) {
  return h(
    "p.trouble",
    h("strong", withCode(wordFor("trouble", code ?? "offline"))),
    reason && h("span", t(`bad.${reason}`, { value })),
    code === "bad_request" && h("a", { href: location.pathname }, t("startOver")),
    showsOlderFigures && h("span", t("olderFigures")),
  );
}

/** The mistake itself may quote the file, which is not for every reader of a hub's page. */
export function brokenSettings(response) {
  if (!response?.settings_are_broken) return null;
  return h("p.trouble", h("strong", t("badSettings")), h("span", withCode(t("badSettings.what"))));
}
