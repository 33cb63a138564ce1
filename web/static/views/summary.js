// A total's headline figures, and the notes that say what they leave out.

import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { unitOf } from "../units.js";
import { figure, known, tile, withCode } from "../widgets.js";

const MOST_MODELS_NAMED = 10;

// For each kind of caveat, its sentences below the page and its phrase beside a figure.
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
  without_credits: "without.credits",
};

/** In words, what a row's figure in that column leaves out. */
export function omissions(row, column) {
  return (row.omissions[column] ?? []).map(({ kind, count: n }) => t(PHRASES[kind], { n }));
}

/** What the user pays comes first. */
export function headline(response) {
  const { total, payment } = response;
  const [tokens, money] = ["tokens", "money"].map((n) => unitOf(n, response));
  const stated = (value, key, write) => value != null && t(key, { n: write(value) });
  // What is left of a session's total has tokens, and is no call.
  const counted = total.calls - total.calls_without_counts;
  const perCall = counted > 0 ? total.total_tokens / counted : null;
  const besideCredits = payment.estimate === "list_price";
  // Whoever pays in credits has saved no such sum.
  const saved = !besideCredits && money.pick({ points: total.saved_points });
  const others = { n: payment.other_calls, amount: money.short(payment.other_cost) };
  const lacksRate = response.caveats.some(({ kind }) => kind === "no_currency_rate");
  return h(
    "dl.tiles",
    besideCredits && creditTiles(response),
    tile(
      "tokens",
      t("totalTokens"),
      figure(total.total_tokens, tokens),
      [stated(total.total_tokens, "exactly", format.exact)],
      omissions(total, "total_tokens"),
    ),
    tile("calls", t("calls"), format.exact(total.calls), [
      stated(perCall, "perCall", format.short),
    ]),
    tile(
      "cost",
      t(besideCredits ? "listPrice.notTheBill" : "estimatedCost"),
      figure(total.cost, money),
      [
        stated(total.cost_points, "inPoints", (n) => format.exact(n, 0)),
        payment.other_cost != null && t("listPrice.others", others),
      ],
      [lacksRate && withCode(t("inUsd")), ...omissions(total, "cost_points")],
    ),
    tile(
      "cache",
      t("cacheHitRate"),
      known(total.cache_hit_rate, format.percent),
      [
        Boolean(saved) &&
          t(saved > 0 ? "cacheSaved" : "cacheAdded", { n: money.short(Math.abs(saved)) }),
      ],
      omissions(total, "cache_hit_rate"),
    ),
  );
}

/** The credits, and the bill if they have a price. The estimate is never added to either. */
function creditTiles(response) {
  const { reported, estimated, unreported_calls: missing, unestimated_calls: rest } =
    response.credits;
  const credits = unitOf("credits", response);
  // Rounded up, "at least" would be false.
  const floored = { ...credits, short: (n) => format.exact(n < 1000 ? n : Math.floor(n)) };
  const isShort = reported != null && missing > 0;
  const atLeast = () => isShort && h("small", t("atLeast"), " ");
  const price = format.price(response.credit_price, response.credits_currency);
  const more = (write) =>
    estimated != null && t("estimatedMore", { n: missing - rest, more: write(estimated) });
  return [
    tile(
      "credits",
      t("platformCredits"),
      [atLeast(), figure(reported, isShort ? floored : credits)],
      [reported != null && t("asReported")],
      [more(credits.short), rest > 0 && t("without.credits", { n: rest })],
    ),
    response.payment.amounts.includes("bill") &&
      tile(
        "bill",
        t("bill"),
        [atLeast(), credits.bill(reported)],
        [t("perCredit", { price })],
        [more(credits.bill)],
      ),
  ];
}

export function notes({ caveats }) {
  const sentences = caveats.flatMap((caveat) => NOTES[caveat.kind](caveat)).filter(Boolean);
  return h(
    "ul.notes",
    sentences.map((sentence) => h("li", sentence)),
  );
}

/** A model, with what its calls have that needs a price of its own. */
export function unpricedInWords({ model, tier, region, web_searches: searches, parts }) {
  let words = model ?? t("unknown");
  if (tier) words = t("inTier", { model: words, tier });
  if (region) words = t("inRegion", { model: words, region });
  if (searches) words = t("withSearches", { model: words });
  return parts ? t("withAudio", { model: words }) : words;
}

function modelNames(models) {
  const names = models.slice(0, MOST_MODELS_NAMED).map(unpricedInWords);
  return [...names, ...(models.length > names.length ? ["…"] : [])].join(", ");
}

/** The heading of a column of amounts, with the same two lines as they have. */
export const headingOf = (unit) => [unit.label, unit.hasBill && h("small.bill", t("bill"))];

/** Credits are not unknown for calls that are paid for in another way. */
export const isUnbilled = (row, unit) =>
  unit.name === "credits" && row.credits == null && !row.omissions.credits;

/** A row's total, starred if it leaves calls out. */
export function rowTotal(row, unit) {
  if (isUnbilled(row, unit)) return [h("span.unknown", { title: t("notBilled") }, "–"), h("span.star")];
  const text = isStarred(row, unit) ? omissions(row, unit.column).join("; ") : "";
  const label = text ? { title: text, role: "img", "aria-label": text } : {};
  return [figure(unit.total(row), unit), h("span.star", label, text && "*"), billBelow(row, unit)];
}

export function billBelow(row, unit) {
  const bill = unit.bill(row.credits);
  return bill && h("small.bill", { title: t("bill") }, bill);
}

const isStarred = (row, unit) => unit.total(row) != null && unit.column in row.omissions;

export function starNote(rows, unit) {
  return rows.some((row) => isStarred(row, unit)) && h("p.hint", t("starred"));
}
