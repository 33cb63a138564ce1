// Keeps the page in step with its address and with the sidecar.

import { current, go } from "./address.js";
import { byId, fill, h } from "./dom.js";
import { applyTheme, drawHeader } from "./header.js";
import { chooseLanguage, language, t } from "./language.js";
import { cardPath, choicesPath, feeds, firstAnswer, usersPath, viewPath } from "./requests.js";
import { drawFilters, drawRange } from "./toolbar.js";
import { callCard, cardFrame } from "./views/card.js";
import { coverage } from "./views/coverage.js";
import { setUp, trouble } from "./views/notices.js";
import { byUser, overview } from "./views/overview.js";
import { session, sessions } from "./views/sessions.js";

const REFRESH_MS = 10_000;
const VIEWS = { overview, sessions, coverage };
const dialog = byId("card");
let state = current();
let placeDrawn = null;
// Kept while another range's are on their way, so that the filters do not flicker.
let choices = null;

function chosenView() {
  return state.view === "sessions" && state.session !== undefined ? session : VIEWS[state.view];
}

function followAddress() {
  state = current();
  if (!state.call) feeds.card.clear();
  if (feeds.users.path !== usersPath(state)) feeds.users.clear();
  load((feed, path) => feed.path !== path);
  drawEverything();
}

async function load(isDue) {
  async function update(feed, path, draw) {
    if (isDue(feed, path) && (await feed.load(path))) draw();
  }
  if (state.call) update(feeds.card, cardPath(state), drawCard);
  await update(feeds.view, viewPath(state), drawView);
  drawFooter();
  // Last, so that the figures have the sidecar to themselves.
  if (state.view === "overview" && feeds.view.data?.series.length) {
    await update(feeds.users, usersPath(state), drawUsers);
  }
  await update(feeds.choices, choicesPath(state), () => {
    choices = feeds.choices.data ?? choices;
    drawFilters(state, choices);
  });
}

function refresh() {
  if (!document.hidden) load((feed) => !feed.isLoading);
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
  const main = byId("view");
  const isWaiting = !data && !error;
  // While it waits, the former view stays, dimmed, so that the page does not jump.
  main.ariaBusy = String(isWaiting);
  drawRange(state, data);
  fill(byId("trouble"), error && trouble(error, Boolean(data)));
  if (isWaiting) {
    if (!main.hasChildNodes()) fill(main, h("p.loading", t("loading")));
    return;
  }
  byId("toolbar").hidden = Boolean(data?.store_is_empty);
  const hadFocus = main.contains(document.activeElement);
  fill(main, data && (data.store_is_empty ? setUp(data) : chosenView()(data, state, feeds.users)));
  if (hadFocus && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
  const place = JSON.stringify([state.view, state.session, state.page]);
  if (placeDrawn && place !== placeDrawn) scrollTo(0, 0);
  placeDrawn = place;
}

/** Only this panel, so that the chart keeps its place and its tip. */
function drawUsers() {
  const place = byId("users");
  if (place) fill(place, byUser(feeds.users, state));
}

function drawCard() {
  const { data, error } = feeds.card;
  if (!state.call) return closeCard();
  const notice = () => cardFrame(t("call"), error ? trouble(error) : h("p.loading", t("loading")));
  fill(dialog, data ? callCard(data, state) : notice());
  dialog.dataset.call = state.call;
  if (!dialog.open) dialog.showModal();
}

function closeCard() {
  if (!dialog.dataset.call) return;
  // The link that opened the card has been drawn anew, so the browser cannot return to it.
  const key = CSS.escape(`call ${dialog.dataset.call}`);
  delete dialog.dataset.call;
  dialog.close();
  document.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
}

function drawFooter() {
  const { data, checkedAt } = feeds.view;
  if (!data) return fill(byId("footer"));
  const zone = data.timezone ? t("timesIn", { zone: data.timezone }) : t("timesOfSidecar");
  const updated = t("updated", { time: checkedAt.toLocaleTimeString(language) });
  fill(byId("footer"), h("span", zone), h("span", updated));
}

dialog.addEventListener("close", () => state.call && !dialog.open && go({ call: null }));
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
addEventListener("popstate", followAddress);
document.addEventListener("visibilitychange", refresh);
// A canvas does not follow the style sheet.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawView);
setInterval(refresh, REFRESH_MS);
drawEverything();
firstAnswer.then(followAddress);
