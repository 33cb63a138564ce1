// What stands in for figures: an empty range, a wrong address, and failures.

import { go, withoutFilters } from "../address.js";
import { h } from "../dom.js";
import { t, wordFor } from "../language.js";
import { link, withCode } from "../widgets.js";

const button = (changes, text) => link(changes, { class: "button" }, text);
const nothing = (title, ...actions) =>
  h("section.panel.nothing", h("h2", title), h("div.actions", actions));

export function nothingMatches(state) {
  const isBounded = state.since !== "all" || Boolean(state.until);
  return nothing(
    t("nothingMatches"),
    isBounded && button({ since: "all", until: null }, t("showAllTime")),
    state.filters.size > 0 && button(withoutFilters(state), t("clearFilters")),
  );
}

export function noSuchPage({ page, pages }) {
  return nothing(t("noSuchPage", { page, pages }), button({ page: pages }, t("lastPage")));
}

export const noSuchSession = () => nothing(t("noSuchSession"), h("p.hint", t("shortIds")));

export function trouble({ code, reason, value, parameter, ids = [] }, showsOlderFigures = false) {
  const inGeneral = () => withCode(wordFor("trouble", code ?? "offline"));
  // In place of this address, which Back should not lead to again.
  function meant(id) {
    const changes = { [parameter]: id };
    return link(changes, { class: "id", open: () => go(changes, { replace: true }) }, id);
  }
  return h(
    "p.trouble",
    h("strong", reason ? t(`bad.${reason}`, { value }) : inGeneral()),
    ids.map(meant),
    code === "bad_request" && h("a", { href: location.pathname }, t("startOver")),
    showsOlderFigures && h("span", t("olderFigures")),
  );
}

/** The mistake itself may quote the file, which is not for every reader of a hub's page. */
export function brokenSettings(response) {
  if (!response?.settings_are_broken) return null;
  return h("p.trouble", h("strong", t("badSettings")), h("span", withCode(t("badSettings.what"))));
}
