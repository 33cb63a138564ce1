// One call's card. The unit switch changes every amount on it.

import { closeCard, isSession, viewAnew } from "../address.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { t, wordFor } from "../language.js";
import { valueInWords } from "../names.js";
import { table } from "../table.js";
import { unitOf } from "../units.js";
import {
  badges,
  hasSpecialTier,
  known,
  link,
  named,
  segmentedBar,
  sourceChips,
  swatch,
  unitSwitcher,
  withCode,
} from "../widgets.js";
import { breakInWords, resultsInWords } from "./steps.js";
import { unpricedInWords } from "./summary.js";

export function cardFrame(title, ...children) {
  const close = { type: "button", "aria-label": t("close"), "data-key": "close" };
  return h(
    "div.card",
    h(
      "div.card-head",
      h("h2.marked", { id: "card-title" }, title),
      h("button.close", { ...close, onclick: closeCard }, "×"),
    ),
    children,
  );
}

export function callCard(response, state) {
  const { call, parts, step } = response;
  const unit = unitOf(state.unit, response);
  const names = [call.project, call.branch, valueInWords("product", call.product)];
  const place = names.filter(Boolean).map((name) => [" · ", named(name)]);
  const isBilled = call.credits != null;
  const title = unit.name === "money" && isBilled ? "listPrice.notTheBill" : `total.${unit.name}`;
  return cardFrame(
    [named(call.model), badges(call)],
    h("p.card-place", format.when(call.local_time, "fullSecond"), place, " ", toSession(call, state)),
    h(
      "div.card-total",
      h("div", h("span", t(title)), amount("total", unit.total(call), unit)),
      unitSwitcher(unit.name, isBilled),
    ),
    isBilled && billed(call, unit, unitOf("credits", response)),
    step && inItsSession(step, unit),
    // Credits come as one figure a call.
    unit.name !== "credits" && ["input", "output"].map((name) => side(name, parts[name], unit)),
    measures(call, parts, unit),
    h("div.card-sources", h("h3", t("seenBy")), sourceChips(call.sources)),
    claims(response.claims),
    h(
      "ul.notes",
      remarks(response, unit).map((text) => h("li", text)),
    ),
    identifiers(call),
  );
}

function toSession({ session_id: session }, state) {
  if (!session) return null;
  const isBehindTheCard = isSession(state) && state.session === session;
  const attributes = { "data-key": "session", ...(isBehindTheCard && { open: closeCard }) };
  return link({ ...viewAnew("sessions"), session }, attributes, t("card.toSession"));
}

/** What the user pays for the call, unless the total above says it all. */
function billed(call, unit, credits) {
  if (unit.name === "credits" && credits.bill(call.credits) == null) return null;
  return h("p.card-bill", t("card.billed", { amount: credits.inWords(call.credits) }));
}

function inItsSession(step, unit) {
  const [results, cacheBreak] = [resultsInWords(step), breakInWords(step, unit)];
  if (!results && !cacheBreak) return null;
  return h("div.card-step", cacheBreak && h("p.warning", cacheBreak), results && h("p", results));
}

function amount(key, value, unit) {
  return h("strong.number", { "data-figure": key }, known(value, unit.exact));
}

function side(name, whole, unit) {
  const parts = whole.parts.map((part) => ({ ...part, value: unit.pick(part) }));
  const item = (part) =>
    h(
      "li",
      h("span", swatch(part.name), t(`part.${part.name}`)),
      amount(part.name, part.value, unit),
      unit.priced && part.tokens > 0 && part.rate != null && working(part, unit),
    );
  return h(
    "section.side",
    { "data-side": name },
    h("div.side-head", h("h3", t(name)), amount(name, unit.pick(whole), unit)),
    unit.pick(whole) != null && segmentedBar(parts, unit.exact),
    h("ul", parts.map(item)),
  );
}

/** The tokens and the rate that give a part's amount. */
function working({ tokens, rate }, unit) {
  return h("small.working", t(`working.${unit.name}`, { tokens, rate: unit.rate(rate) }));
}

function measures(call, parts, unit) {
  const output = unit.pick(parts.output);
  const [speed, tokens] = [call.output_tokens_per_second, call.output_tokens];
  const perSecond = output == null || speed == null ? null : tokens && (speed * output) / tokens;
  const isRated = call.credits != null && call.total_tokens > 0;
  const perMillion = isRated ? (1e6 * call.credits) / call.total_tokens : null;
  const measure = (label, value) => h("div", h("dt", label), h("dd", value));
  const time = (ms) => h("strong", known(ms, format.duration));
  const saved = unit.pick({ points: call.cache_hit_rate == null ? null : call.saved_points });
  const fee = unit.pick({ points: parts.request_points });
  return h(
    "dl.measures",
    unit.name === "credits"
      ? measure(t("creditsPerMillion"), amount("rate", perMillion, unit))
      : measure(t(`perSecond.${unit.name}`), amount("speed", perSecond, unit)),
    unit.priced
      ? measure(
          t(saved < 0 ? "addedByCache" : "savedByCache"),
          amount("saved", saved && Math.abs(saved), unit),
        )
      : measure(t("cacheHitRate"), h("strong", known(call.cache_hit_rate, format.percent))),
    measure(t("firstToken"), time(call.first_token_ms)),
    measure(t("duration"), time(call.duration_ms)),
    call.web_searches > 0 && measure(t("searches"), h("strong", format.exact(call.web_searches))),
    fee != null && measure(t("part.request"), amount("request", fee, unit)),
  );
}

function claims(rows) {
  const tokens = (name) => ({
    title: t(`${name}Tokens`),
    kind: "number",
    cell: (row) => known(row[`${name}_tokens`], format.exact),
  });
  const source = { title: t("source"), cell: (row) => wordFor("source", row.source) };
  return (
    rows.length > 0 && table(t("mark.conflict"), [source, tokens("input"), tokens("output")], rows)
  );
}

function remarks(response, unit) {
  const { call, parts, rate_source: source } = response;
  const lacksRate = response.currency !== response.credits_currency;
  const counted = call.total_tokens != null;
  const hasAudio = call.input_audio_tokens > 0 || call.output_audio_tokens > 0;
  const what = unpricedInWords({
    model: call.model,
    tier: hasSpecialTier(call) && call.tier,
    region: call.inference_region,
    web_searches: call.web_searches,
    parts: hasAudio,
  });
  const isUnsplit = parts.input.parts.some((part) => part.name === "unsplit");
  return [
    call.conflict && t(call.grain === "turn" ? "card.turnConflict" : "card.conflict"),
    call.grain === "turn" && t(call.match === "remainder" ? "card.remainder" : "card.turn"),
    call.grain === "session" && t("card.session"),
    !counted && t("card.noCounts"),
    call.partial && t(call.output_tokens == null ? "card.noOutput" : "card.noInput"),
    unit.priced && counted && (source ? t("card.rates", { source }) : t("card.noPrice", { what })),
    unit.name === "money" && lacksRate && withCode(t("note.noRate")),
    unit.priced && source && isUnsplit && t("card.unsplit"),
    unit.name === "credits" && t(call.credits == null ? "card.noCredits" : "card.credits"),
  ].filter(Boolean);
}

function identifiers(call) {
  const fields = ["call_id", "request_id", "session_id", "agent", "requested_model", "user_id"];
  if (call.inference_region) fields.push("inference_region");
  const rows = fields.map((name) => [h("dt", t(`field.${name}`)), h("dd.id", named(call[name]))]);
  return h(
    "details",
    { "data-key": "identifiers" },
    h("summary", { "data-key": "show identifiers" }, t("details")),
    h("dl.fields", rows),
    h("p.hint", t("card.explain"), " ", h("code", `buddyledger explain ${call.call_id}`)),
  );
}
