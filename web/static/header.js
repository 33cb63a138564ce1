// The bar at the top: views, language and theme.

import { go, isSession, sessionList, viewAnew, VIEWS } from "./address.js";
import { byId, fill, h } from "./dom.js";
import { language, LANGUAGES, t } from "./language.js";
import { link } from "./widgets.js";

const THEMES = ["auto", "light", "dark"];

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "auto";
}

export function drawHeader(state, redraw) {
  const tab = (view) => {
    const attributes = { "aria-current": view === state.view && "page", "data-key": view };
    const changes = view === "sessions" && isSession(state) ? sessionList(state) : viewAnew(view);
    return link(changes, attributes, t(`view.${view}`));
  };
  const themes = THEMES.map((name) => [name, t(`theme.${name}`)]);
  fill(
    byId("header"),
    h("button.skip", { type: "button", onclick: () => byId("view").focus() }, t("skip")),
    h("h1", h("img", { src: "static/icon.svg", alt: "", width: 24, height: 24 }), "buddyledger"),
    h("nav.tabs", { "aria-label": t("views") }, VIEWS.map(tab)),
    h(
      "div.settings",
      setting("lang", Object.entries(LANGUAGES), language, (lang) =>
        go({ lang }, { replace: true }),
      ),
      setting("theme", themes, document.documentElement.dataset.theme, redraw),
    ),
  );
  document.title = `${t(`view.${state.view}`)} · buddyledger`;
}

/** Who is signed in, if the sidecar asked. */
export function drawReader({ reader: user, is_limited: isLimited }) {
  const phrase = user != null && t(isLimited ? "reader.limited" : "reader", { user });
  fill(byId("reader"), phrase);
}

function setting(key, options, chosen, then) {
  function choose({ target }) {
    localStorage.setItem(key, target.value);
    then(target.value);
  }
  return h(
    "select",
    { "aria-label": t(key), "data-key": key, onchange: choose },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}
