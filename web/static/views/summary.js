// A total's headline figures, and the notes that say what they leave out.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { unitOf } from "../units.js";
import { figure, known, tile, withCode } from "../widgets.js";

const MOST_MODELS_NAMED = 10;

export function headline(answer) {
  const { total } = answer;
  const [tokens, money] = ["tokens", "money"].map((n) => unitOf(n, answer));
  const without = (key, n) => n > 0 && t(`without.${key}`, { n });
  const stated = (value, key, write) => value != null && t(key, { n: write(value) });
  const perCall =
    total.total_tokens && total.total_tokens / (total.calls - total.calls_without_counts);
  const saved = money.pick({ points: total.saved_points });
  return h(
    "dl.tiles",
    tile(
      "tokens",
      t("totalTokens"),
      figure(total.total_tokens, tokens),
      stated(total.total_tokens, "exactly", format.exact),
      without("counts", total.calls_without_counts),
      without("rest", total.partial_calls),
    ),
    tile("calls", t("calls"), format.exact(total.calls), stated(perCall, "perCall", format.short)),
    tile(
      "cost",
      t("estimatedCost"),
      figure(total.cost, money),
      stated(total.cost_points, "inPoints", (n) => format.exact(n, 0)),
      ...omissions(total, money),
    ),
    creditsTile(answer),
    tile(
      "cache",
      t("cacheHitRate"),
      known(total.cache_hit_rate, format.percent),
      Boolean(saved) &&
        t(saved > 0 ? "cacheSaved" : "cacheAdded", { n: money.short(Math.abs(saved)) }),
      without("split", total.unsplit_input_tokens),
    ),
  );
}

/** Only where a call is billed in credits. The estimate is never added to what was reported. */
function creditsTile(answer) {
  const { reported, estimated, unreported_calls: missing, unestimated_calls: rest } = answer.credits;
  if (reported == null && !missing) return null;
  const credits = unitOf("credits", answer);
  // Rounded up, "at least" would be false.
  const floored = { ...credits, short: (n) => format.exact(n < 1000 ? n : Math.floor(n)) };
  const isShort = reported != null && missing > 0;
  const bill = answer.total.credits_cost;
  return tile(
    "credits",
    t("platformCredits"),
    [isShort && h("small", t("atLeast"), " "), figure(reported, isShort ? floored : credits)],
    bill == null
      ? reported != null && t("asReported")
      : t("billed", { n: format.money(bill, answer.credits_currency) }),
    estimated != null && t("estimatedMore", { n: missing - rest, more: credits.short(estimated) }),
    rest > 0 && t("without.credits", { n: rest }),
  );
}

export function notes({ total, credits, unpriced_models: unpriced, skipped_records: skipped }) {
  const names = unpriced.slice(0, MOST_MODELS_NAMED).map((row) => {
    const model = row.model ?? t("unknown");
    return row.parts ? t("withAudio", { model }) : model;
  });
  const models = [...names, ...(unpriced.length > names.length ? ["…"] : [])].join(", ");
  const note = (key, n) => n > 0 && h("li", withCode(t(`note.${key}`, { n })));
  return h(
    "ul.notes",
    h("li", t("note.units")),
    total.credits != null && h("li", t("note.creditUnit")),
    note("counts", total.calls_without_counts),
    note("partial", total.partial_calls),
    note("split", total.unsplit_input_tokens),
    note(credits.estimated == null ? "credits" : "estimate", credits.unreported_calls),
    names.length > 0 &&
      h("li", t("note.price", { n: total.calls_without_price, models }), withCode(t("seeDoctor"))),
    note("skipped", skipped),
  );
}

/** In words, which calls a row's figure lacks in this unit. Empty if it lacks none. */
export function omissions(row, unit) {
  const lacking =
    unit.name === "credits"
      ? { credits: row.calls_without_credits }
      : {
          counts: row.calls_without_counts,
          rest: row.partial_calls,
          price: unit.priced && row.calls_without_price,
        };
  return Object.entries(lacking)
    .filter(([, n]) => n > 0)
    .map(([key, n]) => t(`without.${key}`, { n }));
}

/** A row's total, starred if it leaves calls out. */
export function rowTotal(row, unit) {
  const text = unit.total(row) == null ? "" : omissions(row, unit).join("; ");
  const label = text ? { title: text, role: "img", "aria-label": text } : {};
  return [figure(unit.total(row), unit), h("span.star", label, text && "*")];
}

export function starNote(rows, unit) {
  const isStarred = (row) => unit.total(row) != null && omissions(row, unit).length > 0;
  return rows.some(isStarred) && h("p.hint", t("starred"));
}
