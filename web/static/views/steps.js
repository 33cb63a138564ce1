// What a call's place in its session says: which results it is the first to carry, and a cache break.

import * as format from "../format.js";
import { language, t, wordFor } from "../language.js";

export function resultsInWords({ result_tools: tools, result_tokens: tokens }) {
  if (!tokens) return null;
  const names = new Intl.ListFormat(language).format(new Set(tools));
  return t("context.results", { tools: names, kinds: new Set(tools).size, n: format.rough(tokens) });
}

/** The `brief` form stands under a mark that says "Cache break". */
export function breakInWords(step, unit, { brief = false } = {}) {
  if (!step.cause) return null;
  const costUnit = unit.orCost(step.resent_credits != null);
  const cost = costUnit.pick({ points: step.resent_points, credits: step.resent_credits });
  const values = { cause: wordFor("cause", step.cause), n: format.rough(step.resent_tokens) };
  const amount = cost == null ? t("amount.tokens", values) : costUnit.inWords(cost);
  const key = brief ? "breakInBrief" : cost == null ? "break" : "breakWithCost";
  return t(`context.${key}`, { ...values, amount });
}
