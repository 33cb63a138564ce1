// Tokens, points, money or credits: how a row of the API is measured and written in each.

import * as format from "./format.js";
import { t } from "./language.js";

const POINTS_PER_USD = 1_000_000;

/** `response` is any response of the API. Each states the currency. */
export function unitOf(name, response) {
  const priced = name === "points" || name === "money";
  const scale = name === "money" ? response.currency_rate / POINTS_PER_USD : 1;
  const asMoney = (options) => (value) => format.money(value, response.currency, options);
  const label = t(name === "money" ? "listPrice" : `unit.${name}`);
  const { credit_price: price, credits_currency: currency } = response;
  const hasBill = name === "credits" && price != null;
  const bill = (credits) =>
    hasBill && credits != null ? format.money(credits * price, currency) : null;

  /** One figure of `{ tokens, points, credits }`. */
  function pick(figures) {
    const value = figures[priced ? "points" : name];
    return value == null ? null : value * scale;
  }

  const total = (row) =>
    pick({ tokens: row.total_tokens, points: row.cost_points, credits: row.credits });

  /** A row's parts, which add up to its total. */
  function parts(row) {
    if (name === "credits") return [{ name, value: row.credits }];
    const named = ["cache_read", "cache_write", "uncached", "output"].map((part) => ({
      name: part,
      value: pick({ tokens: row[`${part}_tokens`], points: row[`${part}_points`] }),
    }));
    // What is left is input without a cache split, or in a cost, fees by the request.
    const rest = (total(row) ?? 0) - named.reduce((sum, part) => sum + (part.value ?? 0), 0);
    const isRounding = rest <= (total(row) ?? 0) * 1e-6 && priced;
    const other = { name: priced ? "request" : "unsplit", value: isRounding ? 0 : rest };
    const unsplit = row.unsplit_input_tokens;
    if (!priced && unsplit !== undefined) other.value = unsplit;
    return named.toSpliced(3, 0, other);
  }

  return {
    name,
    priced,
    column: priced ? "cost_points" : name === "tokens" ? "total_tokens" : name,
    // Money is never the bill, so beside an amount it says what it is.
    label,
    hasBill,
    /** In credits, what they cost, if they have a price. */
    bill,
    /** This unit, but in place of tokens one that says what something cost. */
    orCost: (inCredits) => unitOf(name !== "tokens" ? name : inCredits ? "credits" : "money", response),
    inWords(value, write = this.short) {
      const values = { n: write(value), bill: bill(value) };
      return t(hasBill ? "amount.billed" : `amount.${name}`, values);
    },
    pick,
    total,
    parts,
    short: name === "money" ? asMoney() : format.short,
    tick: name === "money" ? asMoney() : (value) => format.short(value, 1),
    exact: name === "money" ? asMoney({ precise: true }) : format.exact,
    /** From points a token. Money is written by the million tokens. */
    rate: (points) =>
      name === "money"
        ? format.price(points * response.currency_rate, response.currency)
        : format.exact(points, 6),
  };
}
