// The two date fields. A browser reports a change at every key, so a date passes through wrong
// ones as it is typed. The other field is therefore left alone until the typing is over.

import { current, go, goBack, newGesture } from "./address.js";
import { byId, fill, h } from "./dom.js";
import { t } from "./language.js";

// A date that is still wrong this long after the last key is not on its way to a right one.
const PAUSE_MS = 1000;
const [since, until] = [byId("since"), byId("until")];
/** The days of the figures on the page. */
let shown = ["", ""];
/** While a date is typed: its `field` and `gesture`, and the `range` and `days` before it. */
let typing = null;
let pause = null;
/** The field whose date was refused. */
let refused = null;

for (const field of [since, until]) {
  field.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") return finishTyping();
    if (key === "Tab") return;
    typing ??= { field, gesture: newGesture(), range: rangeNow(), days: shown };
    clearTimeout(pause);
    pause = setTimeout(refuseIfMisleading, PAUSE_MS);
  });
  field.addEventListener("change", () => choose(field, { mayMoveOther: !typing }));
  field.addEventListener("pointerdown", finishTyping);
  field.addEventListener("blur", finishTyping);
}

addEventListener("popstate", ({ state }) => {
  if (!typing || state?.gesture !== typing.gesture) typing = refused = null;
});

const isWhole = () => since.validity.valid && until.validity.valid;
const isInOrder = () => !since.value || !until.value || since.value <= until.value;
const rangeNow = () => ({ since: current().since, until: current().until ?? null });

function choose(field, { mayMoveOther }) {
  if (!isWhole()) return;
  // A range that runs up to today goes on doing so tomorrow.
  const staysOpen = field === since && !rangeNow().until && isInOrder();
  if (!isInOrder()) {
    if (!mayMoveOther) return;
    (field === since ? until : since).value = field.value;
  }
  [shown, refused] = [[since.value, until.value], null];
  const range = { since: since.value || "all", until: (!staysOpen && until.value) || null };
  go(range, { gesture: typing?.gesture });
}

/** On the way to 11/31 lies November 3, which nobody meant. */
function refuse() {
  [shown, refused] = [typing.days, typing.field];
  goBack(typing.gesture, typing.range);
}

function refuseIfMisleading() {
  if (!typing || isWhole()) return;
  if (JSON.stringify(rangeNow()) !== JSON.stringify(typing.range)) refuse();
}

function finishTyping() {
  if (!typing) return;
  if (!isWhole()) {
    refuse();
    [since.value, until.value] = shown;
  } else if (!isInOrder()) choose(typing.field, { mayMoveOther: true });
  typing = null;
}

/** `days` are the range's first and last, or null while they are not known. */
export function drawDates(days) {
  if (days) shown = days.map((day) => day ?? "");
  for (const [index, field] of [since, until].entries()) {
    field.ariaLabel = t(field.id);
    const isStale = field.value !== shown[index] || !field.validity.valid;
    if (days && isStale && field !== typing?.field) field.value = shown[index];
  }
  fill(byId("date-trouble"), refused && h("p.trouble", t(`noSuchDay.${refused.id}`)));
}
