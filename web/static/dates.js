// The two date fields. A browser reports a change at every key, so a date passes through wrong
// ones as it is typed. The other field is therefore left alone until the typing is over.

import { current, go } from "./address.js";
import { byId } from "./dom.js";
import { t } from "./language.js";

const [since, until] = [byId("since"), byId("until")];
/** The days of the figures on the page. */
let shown = ["", ""];
/** `{ field, isInHistory }` while a date is typed. All of it is one step for Back. */
let typing = null;
let isOwnStep = false;

for (const field of [since, until]) {
  field.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") finishTyping();
    else if (key !== "Tab") typing ??= { field, isInHistory: false };
  });
  field.addEventListener("change", () => choose(field, { mayMoveOther: !typing }));
  field.addEventListener("pointerdown", finishTyping);
  field.addEventListener("blur", finishTyping);
}

addEventListener("popstate", () => {
  if (!isOwnStep) typing = null;
});

const isWhole = () => since.validity.valid && until.validity.valid;
const isInOrder = () => !since.value || !until.value || since.value <= until.value;

function choose(field, { mayMoveOther }) {
  if (!isWhole()) return;
  if (!isInOrder()) {
    if (!mayMoveOther) return;
    (field === since ? until : since).value = field.value;
  }
  const [range, state] = [{ since: since.value || "all", until: until.value || null }, current()];
  if (range.since === state.since && range.until === (state.until ?? null)) return;
  shown = [since.value, until.value];
  isOwnStep = true;
  go(range, { replace: Boolean(typing?.isInHistory) });
  isOwnStep = false;
  if (typing) typing.isInHistory = true;
}

function finishTyping() {
  if (!typing) return;
  if (!isInOrder()) choose(typing.field, { mayMoveOther: true });
  typing = null;
  // Half a date gives way to the one in force.
  if (!isWhole()) [since.value, until.value] = shown;
}

/** `days` are the range's first and last, or null while they are not known. */
export function drawDates(days) {
  if (days) shown = days.map((day) => day ?? "");
  for (const [index, field] of [since, until].entries()) {
    field.ariaLabel = t(field.id);
    const isStale = field.value !== shown[index] || !field.validity.valid;
    if (days && isStale && field !== typing?.field) field.value = shown[index];
  }
}
