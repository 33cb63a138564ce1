// What the address asks of the API. This loads ahead of the rest of the page, so that the first
// query runs while the other modules arrive.

import { current, isSession, orderOf, rangeOf, selectionOf } from "./address.js";
import { Feed } from "./feed.js";

const FEEDS = ["view", "users", "contacts", "findings", "context", "choices", "card"];
export const feeds = Object.fromEntries(FEEDS.map((name) => [name, new Feed()]));

export function viewPath(state) {
  if (state.view === "overview") return inUnit("overview", state);
  if (state.view === "coverage") return apiPath("coverage", selectionOf(state));
  const parameters = [...listOf(state), ["page", state.page]];
  // Only this order depends on the unit. Any other needs no new response when that changes.
  if (state.sort?.endsWith("amount")) parameters.push(["unit", state.unit]);
  return apiPath(isSession(state) ? "calls" : state.view, parameters);
}

function listOf(state) {
  const session = isSession(state) ? [["session", state.session]] : [];
  return [...selectionOf(state), ...session, ["sort", orderOf(state)]];
}

const inUnit = (name, state) => apiPath(name, [...selectionOf(state), ["unit", state.unit]]);

export const usersPath = (state) => inUnit("users", state);
export const contactsPath = (state) => apiPath("contacts", rangeOf(state));
export const findingsPath = (state) => inUnit("findings", state);
export const contextPath = ({ session, unit }) => apiPath("context", { session, unit });
export const downloadPath = (state, table) =>
  apiPath("download", [...listOf(state), ["unit", state.unit], ["table", table]]);
export const choicesPath = (state) => apiPath("choices", rangeOf(state));
export const cardPath = (state) => apiPath("call", [["call", state.call]]);

function apiPath(name, parameters) {
  return `api/${name}?${new URLSearchParams(parameters)}`;
}

export const firstAnswer = feeds.view.load(viewPath(current()));
