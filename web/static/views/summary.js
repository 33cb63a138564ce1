// A total's headline figures, and the notes that say what they leave out.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { unitOf } from "../units.js";
import { figure, known, tile, withCode } from "../widgets.js";

const MOST_MODELS_NAMED = 10;

// For each kind of caveat, its sentences below the page and its phrase on a tile.
const NOTES = {
  list_price: (caveat) => [t("note.units"), caveat.beside_credits && t("note.creditUnit")],
  no_currency_rate: () => [withCode(t("note.noRate"))],
  without_counts: ({ calls: n }) => [t("note.counts", { n })],
  partial_calls: ({ calls: n }) => [t("note.partial", { n })],
  unsplit_input: ({ tokens: n }) => [t("note.split", { n })],
  without_credits: ({ calls: n, estimated }) => [
    t(estimated == null ? "note.credits" : "note.estimate", { n }),
  ],
  without_price: ({ calls: n, models }) => [
    [t("note.price", { n, models: modelNames(models) }), withCode(t("seeDoctor"))],
  ],
  skipped_records: ({ records: n }) => [withCode(t("note.skipped", { n }))],
};
const PHRASES = {
  without_counts: "without.counts",
  partial_calls: "without.rest",
  unsplit_input: "without.split",
  without_price: "without.price",
};
const omitted = (caveat) =>
  caveat != null && t(PHRASES[caveat.kind], { n: caveat.calls ?? caveat.tokens });

export function headline(response) {
  const { total } = response;
  const [tokens, money] = ["tokens", "money"].map((n) => unitOf(n, response));
  const without = (kind) => omitted(response.caveats.find((caveat) => caveat.kind === kind));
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
      without("without_counts"),
      without("partial_calls"),
    ),
    tile("calls", t("calls"), format.exact(total.calls), stated(perCall, "perCall", format.short)),
    tile(
      "cost",
      t("estimatedCost"),
      figure(total.cost, money),
      stated(total.cost_points, "inPoints", (n) => format.exact(n, 0)),
      ...["without_counts", "partial_calls", "without_price"].map(without),
    ),
    creditsTile(response),
    tile(
      "cache",
      t("cacheHitRate"),
      known(total.cache_hit_rate, format.percent),
      Boolean(saved) &&
        t(saved > 0 ? "cacheSaved" : "cacheAdded", { n: money.short(Math.abs(saved)) }),
      without("unsplit_input"),
    ),
  );
}

/** Only where a call is billed in credits. The estimate is never added to what was reported. */
function creditsTile(response) {
  const { reported, estimated, unreported_calls: missing, unestimated_calls: rest } =
    response.credits;
  if (reported == null && !missing) return null;
  const credits = unitOf("credits", response);
  // Rounded up, "at least" would be false.
  const floored = { ...credits, short: (n) => format.exact(n < 1000 ? n : Math.floor(n)) };
  const isShort = reported != null && missing > 0;
  const bill = response.total.credits_cost;
  return tile(
    "credits",
    t("platformCredits"),
    [isShort && h("small", t("atLeast"), " "), figure(reported, isShort ? floored : credits)],
    bill == null
      ? reported != null && t("asReported")
      : t("billed", { n: format.money(bill, response.credits_currency) }),
    estimated != null && t("estimatedMore", { n: missing - rest, more: credits.short(estimated) }),
    rest > 0 && t("without.credits", { n: rest }),
  );
}

export function notes({ caveats }) {
  const sentences = caveats.flatMap((caveat) => NOTES[caveat.kind](caveat)).filter(Boolean);
  return h(
    "ul.notes",
    sentences.map((sentence) => h("li", sentence)),
  );
}

function modelNames(models) {
  const names = models.slice(0, MOST_MODELS_NAMED).map((row) => {
    const model = row.model ?? t("unknown");
    return row.parts ? t("withAudio", { model }) : model;
  });
  return [...names, ...(models.length > names.length ? ["…"] : [])].join(", ");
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
