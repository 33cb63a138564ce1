// Numbers and dates as text. Only 0 is written as 0, and unknown is a word.

import { language, t } from "./language.js";

const DAY_MS = 86_400_000;
const formats = new Map();

// Making an Intl format costs far more than using it.
function cached(Format, options) {
  const key = language + JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Format(language, options));
  return formats.get(key);
}

function number(value, options) {
  if (value == null) return t("unknown");
  const text = cached(Intl.NumberFormat, options).format(value);
  if (value === 0 || /[1-9]/.test(text)) return text;
  // Rounding has left nothing of it, and a small amount must not read as none.
  return cached(Intl.NumberFormat, { ...options, maximumSignificantDigits: 2 }).format(value);
}

export const exact = (value, digits = 2) => number(value, { maximumFractionDigits: digits });

/** Three digits at least, so that a column lines up. An axis asks for `leastDigits` of 1. */
export function short(value, leastDigits = 3) {
  if (Math.abs(value) < 10_000) return exact(value, Math.abs(value) < 100 ? 2 : 0);
  const digits = { minimumSignificantDigits: leastDigits, maximumSignificantDigits: 3 };
  return number(value, { notation: "compact", ...digits });
}

/** For an estimate, whose later digits mean nothing. */
export const rough = (value) => number(value, { maximumSignificantDigits: 3 });

export const percent = (value) => number(value, { style: "percent", minimumFractionDigits: 1 });

/** A single call can cost a fraction of a cent, so small sums get more digits. */
export function money(value, currency, { precise = false } = {}) {
  const size = Math.abs(value);
  const digits = precise && size < 1 ? 6 : size < 0.1 ? 4 : 2;
  const style = { style: "currency", currency, currencyDisplay: "narrowSymbol" };
  return number(value, { ...style, minimumFractionDigits: 2, maximumFractionDigits: digits });
}

/** A rate, with all the digits that it takes to work out a cost by hand. */
export function price(value, currency) {
  const style = { style: "currency", currency, currencyDisplay: "narrowSymbol" };
  return number(value, { ...style, minimumFractionDigits: 2, maximumFractionDigits: 6 });
}

export function duration(ms) {
  if (ms == null) return t("unknown");
  return ms < 1000 ? t("milliseconds", { n: ms }) : t("seconds", { n: exact(ms / 1000, 1) });
}

// Times arrive on the sidecar's calendar. Treating them as UTC keeps the browser's zone out.
export function instant(text) {
  return Date.parse(`${text.slice(0, 10)}T${text.slice(11) || "00:00"}Z`);
}

const dayOf = (ms) => new Date(ms).toISOString().slice(0, 10);
export const addDays = (day, days) => dayOf(instant(day) + days * DAY_MS);
export const daysBetween = (first, last) => (instant(last) - instant(first)) / DAY_MS;

const DATE = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DATE_STYLES = {
  weekday: { weekday: "short" },
  month: { month: "short" },
  day: DATE,
  date: { ...DATE, year: "numeric" },
  fullDate: { ...DATE, year: "numeric", weekday: "short" },
  clock: CLOCK,
  clockSecond: { ...CLOCK, second: "2-digit" },
  minute: { ...DATE, ...CLOCK },
  second: { ...DATE, ...CLOCK, second: "2-digit" },
  fullMinute: { ...DATE, ...CLOCK, year: "numeric" },
  fullSecond: { ...DATE, ...CLOCK, year: "numeric", second: "2-digit" },
};

export function when(text, style) {
  const options = { ...DATE_STYLES[style], timeZone: "UTC" };
  // 2026年12月31日 is too wide for a list on a phone.
  if (options.year && options.hour && language === "zh-CN") options.month = "numeric";
  return cached(Intl.DateTimeFormat, options).format(instant(text));
}
