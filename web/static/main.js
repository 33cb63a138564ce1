// Keeps the page in step with its address and with the sidecar.

import { closeCard, current, go, isSession } from "./address.js";
import { afterClick } from "./clicks.js";
import { byId, fill, h } from "./dom.js";
import { drawFilters } from "./filters.js";
import { applyTheme, drawHeader, drawReader } from "./header.js";
import { chooseLanguage, language, t } from "./language.js";
import { learnTitles } from "./names.js";
import * as requests from "./requests.js";
import { drawRange } from "./toolbar.js";
import { byUser } from "./views/breakdowns.js";
import { calls } from "./views/calls.js";
import { callCard, cardFrame } from "./views/card.js";
import { lastContacts } from "./views/contacts.js";
import { sessionContext } from "./views/context.js";
import { coverage } from "./views/coverage.js";
import { findings } from "./views/findings.js";
import { brokenSettings, trouble } from "./views/notices.js";
import { overview } from "./views/overview.js";
import { session, sessions } from "./views/sessions.js";
import { setUp } from "./views/setup.js";

const REFRESH_MS = 10_000;
const VIEWS = { overview, sessions, calls, coverage };
// Panels with a feed of their own, which are drawn into the element of that id when it arrives.
const LATER = {
  users: { path: requests.usersPath, draw: byUser },
  contacts: { path: requests.contactsPath, draw: lastContacts },
  context: { path: requests.contextPath, draw: sessionContext },
  findings: { path: requests.findingsPath, draw: findings },
};
const { feeds } = requests;
const dialog = byId("card");
let state = current();
let stateDrawn = null;
let refreshes = 0;
// Kept while another range's are on their way, so that the filters do not flicker.
let choices = null;

function followAddress() {
  state = current();
  if (!state.call) feeds.card.clear();
  for (const [name, { path }] of Object.entries(LATER)) {
    if (feeds[name].path !== path(state)) feeds[name].clear();
  }
  load((feed, path) => feed.path !== path);
  afterClick(drawEverything);
}

async function load(isDue) {
  async function update(feed, path, draw) {
    if (isDue(feed, path) && (await feed.load(path))) afterClick(draw);
  }
  async function updateLater(name) {
    // Only this panel is drawn, so that a chart keeps its place and its tip.
    function draw() {
      const { data } = feeds.view;
      if (data && byId(name)) fill(byId(name), LATER[name].draw(feeds[name], state, data));
    }
    if (feeds.view.data && byId(name)) await update(feeds[name], LATER[name].path(state), draw);
  }
  if (state.call) update(feeds.card, requests.cardPath(state), drawCard);
  await update(feeds.view, requests.viewPath(state), drawView);
  drawFooter();
  // Only the drawn view says which of the other panels it has.
  await new Promise(afterClick);
  // One at a time and the slowest last, so that the figures have the sidecar to themselves.
  await updateLater("context");
  await updateLater("users");
  await updateLater("contacts");
  await update(feeds.choices, requests.choicesPath(state), () => {
    choices = feeds.choices.data ?? choices;
    drawFilters(state, choices);
  });
  await updateLater("findings");
}

function refresh() {
  if (document.hidden) return;
  // The findings take the longest to work out and change the least.
  const skipsFindings = ++refreshes % 6 > 0 || feeds.findings.error?.code === "too_slow";
  load((feed) => !feed.isLoading && !(feed === feeds.findings && feed.path && skipsFindings));
}

function drawEverything() {
  chooseLanguage(state.lang);
  applyTheme();
  drawHeader(state, drawEverything);
  drawFilters(state, choices);
  drawView();
  drawCard();
  drawFooter();
}

function drawView() {
  const { data, error } = feeds.view;
  if (data?.ignored.length) return dropParameters(data.ignored);
  if (data) {
    learnTitles(data.product_titles);
    drawReader(data);
  }
  const main = byId("view");
  const isWaiting = !data && !error;
  // While it waits, the former view stays, dimmed, so that the page does not jump.
  main.ariaBusy = String(isWaiting);
  drawRange(state, feeds.view);
  fill(byId("trouble"), error && trouble(error, Boolean(data)), brokenSettings(data));
  if (isWaiting) {
    if (!main.hasChildNodes()) fill(main, h("p.loading", t("loading")));
    return;
  }
  byId("toolbar").hidden = Boolean(data?.store_is_empty);
  const hadFocus = main.contains(document.activeElement);
  const view = isSession(state) ? session : VIEWS[state.view];
  fill(main, data && (data.store_is_empty ? setUp(data, feeds) : view(data, state, feeds)));
  if (hadFocus && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
  keepOrResetScroll();
}

/** Only the sidecar knows which names are filters. The rest leave the address. */
function dropParameters(names) {
  const dropped = Object.fromEntries(names.map((name) => [name, null]));
  go({ ...dropped, page: state.page, list_page: state.list_page }, { replace: true });
}

/** Another page starts at its top, but the list of sessions at the one that was just open. */
function keepOrResetScroll() {
  const place = ({ view, session, page }) => JSON.stringify([view, session, page]);
  if (stateDrawn && place(state) !== place(stateDrawn)) {
    const row = byKey(`session ${stateDrawn.session}`);
    if (row) row.focus();
    else scrollTo(0, 0);
  }
  stateDrawn = state;
}

const byKey = (key) => document.querySelector(`[data-key="${CSS.escape(key)}"]`);

function drawCard() {
  const { data, error } = feeds.card;
  if (!state.call) return hideCard();
  const notice = () => cardFrame(t("call"), error ? trouble(error) : h("p.loading", t("loading")));
  if (data) learnTitles(data.product_titles);
  fill(dialog, data ? callCard(data, state) : notice());
  dialog.dataset.call = state.call;
  if (!dialog.open) dialog.showModal();
}

function hideCard() {
  if (!dialog.dataset.call) return;
  // The link that opened the card has been drawn anew, so the browser cannot return to it.
  const key = `call ${dialog.dataset.call}`;
  delete dialog.dataset.call;
  dialog.close();
  byKey(key)?.focus({ preventScroll: true });
}

function drawFooter() {
  const { data, checkedAt } = feeds.view;
  if (!data) return fill(byId("footer"));
  const zone = data.timezone ? t("timesIn", { zone: data.timezone }) : t("timesOfSidecar");
  const updated = t("updated", { time: checkedAt.toLocaleTimeString(language) });
  fill(byId("footer"), h("span", zone), h("span", updated));
}

// The browser tells of a closed dialog only later, by when the next keys may have moved the focus.
dialog.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  event.preventDefault();
  closeCard();
});
dialog.addEventListener("click", ({ target }) => target === dialog && closeCard());
// For other ways to close it, such as a phone's back gesture.
dialog.addEventListener("close", () => state.call && !dialog.open && closeCard());
addEventListener("popstate", followAddress);
document.addEventListener("visibilitychange", refresh);
// A canvas does not follow the style sheet.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawView);
setInterval(refresh, REFRESH_MS);
drawEverything();
requests.firstAnswer.then(followAddress);
