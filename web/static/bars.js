// A chart of stacked bars that can be pointed at, chosen, and read with the keyboard.

import { fill, h } from "./dom.js";

const HEIGHT = 240;
const TICK_STEPS = [1, 2, 3, 4, 6, 7, 14, 30, 60, 90, 180, 365, 730, 3650];
let removeFormer = () => {};

/**
 * `bars` are lists of heights, one for each swatch of the legend `key`, or null for a gap.
 * `tip(index)` describes a bar, `choose(index)` follows a click or Enter, and `mark(index)` names
 * the mark above it, if any. `x` and `y` write the axes, and `space` is the room for an x label.
 */
export function barChart({ label, key, bars, tip, choose, mark, x, y, space, steps = TICK_STEPS }) {
  const bubble = h("div.tip", { role: "status" });
  const attributes = { tabindex: 0, role: "group", "aria-label": label, "data-key": "chart" };
  const box = h("div.chart", { ...attributes, "data-choosable": Boolean(choose) });
  const marks = bars.flatMap((_, index) => {
    const name = mark?.(index);
    const left = `${(100 * (index + 0.5)) / bars.length}%`;
    return name ? [h("i.marker", { "data-marker": name, style: { left } })] : [];
  });
  let plot = null;

  function describe(index) {
    if (index == null) return fill(bubble);
    fill(bubble, tip(index));
    const at = plot.over.offsetLeft + plot.valToPos(index, "x");
    const left = at > box.clientWidth / 2 ? at - bubble.offsetWidth - 20 : at + 20;
    bubble.style.left = `${Math.max(Math.min(left, box.clientWidth - bubble.offsetWidth), 0)}px`;
  }

  box.addEventListener("keydown", (event) => {
    if (!plot) return;
    if (event.key === "Enter" && plot.cursor.idx != null) {
      event.preventDefault();
      return choose?.(plot.cursor.idx);
    }
    const [at, last] = [plot.cursor.idx ?? bars.length, bars.length - 1];
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    plot.setCursor({ left: plot.valToPos(Math.max(Math.min(to, last), 0), "x"), top: 1 });
  });
  box.addEventListener("blur", () => plot?.setCursor({ left: -10, top: -10 }));

  function create(size) {
    const swatches = [...key.querySelectorAll(".swatch")];
    const colours = swatches.map((swatch) => getComputedStyle(swatch).backgroundColor);
    const axes = { x, y, space, steps, headroom: marks.length ? 1.15 : 1.05 };
    const looks = options(bars.length, axes, colours, getComputedStyle(box));
    const hooks = { setCursor: [({ cursor }) => plot && describe(cursor.idx)] };
    plot = new uPlot({ ...size, ...looks, hooks }, stacked(bars, colours.length), box);
    plot.over.append(...marks);
    // By its place, since a finger has not pointed at the bar before.
    plot.over.addEventListener("click", ({ clientX }) => {
      choose?.(plot.posToIdx(clientX - plot.over.getBoundingClientRect().left));
    });
    box.append(bubble);
  }

  // The size and the colours are only known once the box is on the page.
  const observer = new ResizeObserver(() => {
    const size = { width: box.clientWidth, height: HEIGHT };
    if (size.width) plot ? plot.setSize(size) : create(size);
  });
  observer.observe(box);
  removeFormer();
  removeFormer = () => {
    observer.disconnect();
    plot?.destroy();
  };
  return box;
}

/** A line of a tip. */
export const tipLine = (label, text) => h("p", h("span", label), h("span.number", text));

/** Running sums, the tallest first, so that each bar is painted over the one behind it. */
function stacked(bars, layers) {
  const sums = bars.map((heights) => {
    let sum = 0;
    return heights?.map((height) => (sum += height ?? 0));
  });
  const layer = (_, n) => sums.map((tops) => tops?.[n] ?? null);
  return [bars.map((_, index) => index), ...Array.from({ length: layers }, layer).reverse()];
}

function options(count, { x, y, space, steps, headroom }, colours, style) {
  const paths = uPlot.paths.bars({ size: [0.72, 56, 1] });
  const axis = {
    stroke: style.color,
    font: `12px ${style.fontFamily}`,
    gap: 8,
    ticks: { show: false },
  };
  return {
    legend: { show: false },
    padding: [10, 20, 0, 0],
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false, click: () => {} } },
    scales: {
      x: { time: false, range: [-0.5, count - 0.5] },
      y: { range: (_plot, _least, most) => [0, most * headroom] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space,
        incrs: steps,
        grid: { show: false },
        values: (_, at) => at.map((index) => (index >= 0 && index < count ? x(index) : "")),
      },
      {
        ...axis,
        size: (_, labels) => 16 + 8 * Math.max(3, ...(labels ?? []).map((text) => text.length)),
        space: 36,
        grid: { stroke: style.borderTopColor, width: 1 },
        values: (_, at) => at.map((value) => y(value)),
      },
    ],
    series: [
      {},
      ...colours.toReversed().map((fill) => ({ fill, paths, width: 0, points: { show: false } })),
    ],
  };
}
