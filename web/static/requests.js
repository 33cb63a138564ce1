// What the address asks of the API. This loads ahead of the rest of the page, so that the first
// query runs while the other modules arrive.

import { current, rangeOf, selectionOf } from "./address.js";
import { Feed } from "./feed.js";

export const feeds = { view: new Feed(), users: new Feed(), choices: new Feed(), card: new Feed() };

export function viewPath(state) {
  const from = (name, ...more) => apiPath(name, [...selectionOf(state), ...more]);
  const page = ["page", state.page];
  if (state.view === "overview") return from("overview", ["unit", state.unit]);
  if (state.view === "coverage") return from("coverage");
  if (state.session === undefined) return from("sessions", page);
  return from("calls", ["session", state.session], page);
}

export const usersPath = (state) => apiPath("users", [...selectionOf(state), ["unit", state.unit]]);
export const choicesPath = (state) => apiPath("choices", rangeOf(state));
export const cardPath = (state) => apiPath("call", [["call", state.call]]);

function apiPath(name, parameters) {
  return `api/${name}?${new URLSearchParams(parameters)}`;
}

export const firstAnswer = feeds.view.load(viewPath(current()));
