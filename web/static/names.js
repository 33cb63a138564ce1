// The values of a dimension, as every panel, list and filter writes them.

import { wordFor } from "./language.js";

const KINDS_OF_WORDS = {
  purpose: "mark",
  status: "mark",
  conflict: "flag",
  sources: "source",
  tier: "tier",
};
let productTitles = {};

/** Keeps the products' titles, which every response of the API has. */
export function learnTitles(titles) {
  productTitles = titles;
}

/** Unknown, which is null or empty, stays as it is. */
export function valueInWords(dimension, value) {
  if (!value) return value;
  if (dimension === "product" && Object.hasOwn(productTitles, value)) return productTitles[value];
  if (!Object.hasOwn(KINDS_OF_WORDS, dimension)) return value;
  const codes = value.split("+");
  return codes.map((code) => wordFor(KINDS_OF_WORDS[dimension], code)).join(" + ");
}
