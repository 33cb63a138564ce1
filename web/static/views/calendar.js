// The heat map: a year of days, a column a week. Choosing a day makes it the range.

import { go } from "../address.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { t } from "../language.js";
import { panel } from "../widgets.js";

const LEVELS = [1, 2, 3, 4];
const STEPS = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -7, ArrowRight: 7 };

export function calendar(response, unit) {
  const { first_day: first, last_day: last, days } = response.calendar;
  const rows = new Map(days.map((row) => [row.day, row]));
  const levelOf = quartiles(days.map(unit.total));
  const length = format.daysBetween(first, last) + 1;
  const dates = Array.from({ length }, (_, n) => format.addDays(first, n));
  const place = (n) => ({ gridColumn: Math.floor(n / 7) + 2, gridRow: (n % 7) + 2 });

  const cells = dates.map((day, n) => {
    const row = rows.get(day);
    const figures = row
      ? `${unit.label} ${unit.exact(unit.total(row))} · ${t("nCalls", { n: row.calls })}`
      : t("noCalls");
    return h("button", {
      type: "button",
      title: `${format.when(day, "fullDate")} · ${figures}`,
      tabindex: day === last ? 0 : -1,
      style: place(n),
      "data-key": day,
      "data-level": row ? levelOf(unit.total(row)) : 0,
      "aria-current": day === response.first_day && day === response.last_day && "date",
      onclick({ target }) {
        // Safari does not focus a button that is pressed, and the focus keeps it in its place.
        target.focus({ preventScroll: true });
        go({ since: day, until: day });
      },
    });
  });
  const months = dates.map((day, n) => {
    if (n % 7 || day.slice(8) > "07" || n > length - 14) return null;
    return h(
      "span.month",
      { style: { gridColumn: `${n / 7 + 2} / span 3` } },
      format.when(day, "month"),
    );
  });
  const weekdays = [0, 2, 4].map((n) => {
    return h("span.weekday", { style: { gridRow: n + 2 } }, format.when(dates[n], "weekday"));
  });

  // One stop for the Tab key. The arrows move within it.
  function move(event) {
    if (!Object.hasOwn(STEPS, event.key)) return;
    event.preventDefault();
    cells[cells.indexOf(event.target) + STEPS[event.key]]?.focus();
  }
  function keepStop({ target }) {
    for (const cell of cells) cell.tabIndex = cell === target ? 0 : -1;
  }

  const grid = h(
    "div.calendar",
    { role: "group", "aria-label": t("calendar"), onkeydown: move, onfocusin: keepStop },
    months,
    weekdays,
    cells,
  );
  const shades = [0, ...LEVELS].map((level) => h("i", { "data-level": level }));
  const scale = h("span.aside.scale", t("less"), shades, t("greater"));
  const scroller = h("div.calendar-scroll", { "data-key": "calendar" }, grid);
  return panel(`${t("calendar")} · ${unit.label}`, scale, scroller);
}

/** By rank, since one very heavy day would leave all the others pale. */
function quartiles(values) {
  const sorted = values.filter((value) => value > 0).sort((a, b) => a - b);
  return (value) => {
    if (value == null) return "unknown";
    const rank = sorted.lastIndexOf(value) + 1;
    return Math.max(Math.ceil((LEVELS.length * rank) / (sorted.length || 1)), 1);
  };
}
