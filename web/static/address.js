// What the page shows lives in its address, so that it can be bookmarked, shared and gone back to.

export const VIEWS = ["overview", "sessions", "calls", "coverage"];
export const UNITS = ["tokens", "points", "money", "credits"];
const DEFAULTS = { view: "overview", since: "30d", unit: "tokens", page: "1", list_page: "1" };
// Every other parameter is a filter.
const OWN = ["view", "since", "until", "unit", "page", "sort", "session", "call", "lang"];
// While a session is open, these keep the place in the list of sessions.
OWN.push("list_page", "list_sort");
const KEEP_THE_PAGE = ["call", "unit", "lang"];
const KEEP_THE_LIST = [...KEEP_THE_PAGE, "page", "sort"];

export const isFilter = (name) => !OWN.includes(name);

export function current() {
  const given = new URLSearchParams(location.search);
  const state = Object.fromEntries(OWN.map((name) => [name, given.get(name) ?? DEFAULTS[name]]));
  if (!VIEWS.includes(state.view)) state.view = DEFAULTS.view;
  if (!UNITS.includes(state.unit)) state.unit = DEFAULTS.unit;
  const filtered = [...given.keys()].filter(isFilter);
  state.filters = new Map(filtered.map((name) => [name, given.getAll(name)]));
  return state;
}

/** The present address with some parameters changed. Null removes one, and a list repeats it. */
export function addressWith(changes) {
  const next = new URLSearchParams(location.search);
  const changesOnly = (names) => Object.keys(changes).every((name) => names.includes(name));
  if (!changesOnly(KEEP_THE_PAGE)) next.delete("page");
  if (!changesOnly(KEEP_THE_LIST)) next.delete("list_page");
  for (const [name, value] of Object.entries(changes)) {
    if (value == null || String(value) === DEFAULTS[name]) next.delete(name);
    else if (!Array.isArray(value)) next.set(name, value);
    else {
      next.delete(name);
      for (const each of value) next.append(name, each);
    }
  }
  // Not `next.size`, which Safari before 17 lacks.
  return location.pathname + (String(next) && `?${next}`);
}

/** While the browser steps back for `goBack`: the `address` to keep, and the changes that wait. */
let stepping = null;

// This is the first listener, so the others never see that step. The page shows its address
// already, with whatever else has changed since the gesture began, such as the unit.
addEventListener("popstate", (event) => {
  if (!stepping) return;
  event.stopImmediatePropagation();
  const { address, waiting } = stepping;
  stepping = null;
  history.replaceState(history.state, "", address);
  for (const change of waiting) change();
});

/** A name for several changes that are one step for Back, as the keys of one date are. */
export const newGesture = () => `${performance.timeOrigin} ${performance.now()}`;

export function go(changes, { replace = false, gesture } = {}) {
  if (stepping) return void stepping.waiting.push(() => go(changes, { replace, gesture }));
  const address = addressWith(changes);
  const isSameStep = gesture !== undefined && history.state?.gesture === gesture;
  if (replace || isSameStep || isHere(address)) history.replaceState(history.state, "", address);
  else history.pushState({ gesture }, "", address);
  announce(gesture);
}

/** Makes the changes that undo a gesture, and takes its step out of the history. */
export function goBack(gesture, changes) {
  if (stepping) return void stepping.waiting.push(() => goBack(gesture, changes));
  const [address, hasStep] = [addressWith(changes), history.state?.gesture === gesture];
  history.replaceState(hasStep ? null : history.state, "", address);
  announce(gesture);
  if (!hasStep) return;
  stepping = { address, waiting: [] };
  history.back();
}

const announce = (gesture) => dispatchEvent(new PopStateEvent("popstate", { state: { gesture } }));

function isHere(address) {
  const sorted = (search) => String([...new URLSearchParams(search)].map(JSON.stringify).sort());
  return sorted(address.slice(location.pathname.length)) === sorted(location.search);
}

const CARD = "card";
export const openCard = (call) => go({ call }, { gesture: CARD });
export const closeCard = () => goBack(CARD, { call: null });

/** The changes that lead to a view's first page. */
export function viewAnew(view) {
  // These lead from a number of conflicts to its calls, and would make any other view look tiny.
  const conflicts = current().filters.has("conflict") && { conflict: null, sources: null };
  return { view, session: null, call: null, sort: null, list_sort: null, ...conflicts };
}

/** The changes that lead from a session back to where it was in the list. */
export function sessionList(state) {
  return { ...viewAnew("sessions"), page: state.list_page, sort: state.list_sort };
}

export const isSession = (state) => state.view === "sessions" && state.session !== undefined;

/** A session reads from its start, and any other list from the latest. */
export const orderOf = (state) => state.sort ?? (isSession(state) ? "time" : "-time");

export function withoutFilters(state) {
  return Object.fromEntries([...state.filters.keys()].map((name) => [name, null]));
}

/** The API's parameters for the range. */
export function rangeOf({ since, until }) {
  return [since !== "all" && ["since", since], until && ["until", until]].filter(Boolean);
}

/** The API's parameters for the range and the filters. */
export function selectionOf(state) {
  const filters = [...state.filters].flatMap(([name, values]) => values.map((v) => [name, v]));
  return [...rangeOf(state), ...filters, ["unknown", "ignore"]];
}
