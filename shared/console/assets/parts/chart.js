// Stacked bars, one an hour. Widths are percentages, so the text keeps its size on any screen.
/** @import { Label } from "../../types.js" */
import { fill, h, svg } from "../dom.js";
import { clock, dayAndClock, HOUR, weekday } from "../time.js";

const HEIGHT = 150;
const GRID_LINES = 3;
/** @type {Record<string, number>} */
const ARROWS = { ArrowLeft: -1, ArrowRight: 1 };

/** @typedef {{ start: number, values: number[] }} Bar The values are in the order of the series. */

const sum = (/** @type {number[]} */ values) => values.reduce((total, value) => total + value, 0);
const percent = (/** @type {number} */ share) => `${100 * share}%`;

/** The least round number of which the grid's lines reach `highest`. */
function gridStep(/** @type {number} */ highest) {
  const least = Math.max(1, highest / GRID_LINES);
  const magnitude = 10 ** Math.floor(Math.log10(least));
  const steps = [1, 1.5, 2, 3, 4, 5, 6, 8].map((factor) => factor * magnitude);
  return steps.find((step) => step >= least && Number.isInteger(step)) ?? 10 * magnitude;
}

function grid(/** @type {number} */ step) {
  return Array.from({ length: GRID_LINES + 1 }, (_, line) => {
    const y = HEIGHT * (1 - line / GRID_LINES);
    const label = (line * step).toLocaleString("en", { notation: "compact" });
    return [svg("line", { x2: "100%", y1: y, y2: y }), svg("text", { x: -8, y: y + 4, "text-anchor": "end" }, label)];
  });
}

function timeAxis(/** @type {Bar[]} */ bars) {
  const every = bars.length > 48 ? 24 : 6;
  return bars.map(({ start }, index) => {
    const place = { x: percent((index + 0.5) / bars.length), y: HEIGHT + 19, "text-anchor": "middle" };
    return new Date(start).getHours() % every === 0 && svg("text", place, (every === 24 ? weekday : clock)(start));
  });
}

/**
 * @param {Label[]} series
 * @param {number[]} values
 * @param {number} left in bars
 * @param {number} count of bars
 * @param {number} top the value at the top of the chart
 */
function column(series, values, left, count, top) {
  let y = HEIGHT;
  const pieces = values.map((value, index) => {
    if (value <= 0) return false;
    // One failure among thousands must still show.
    const height = Math.max(2, (HEIGHT * value) / top);
    y -= height;
    const across = { x: percent((left + 0.14) / count), width: percent(0.72 / count) };
    return svg("rect", { class: `piece ${series[index]?.tone}`, ...across, y, height });
  });
  const slot = svg("rect", { class: "slot", x: percent(left / count), width: percent(1 / count), height: HEIGHT });
  return svg("g", {}, slot, pieces);
}

/**
 * The legend gives the totals, or the figures of the hour that the pointer or the arrow keys choose.
 * @param {string} title
 * @param {Label[]} series
 * @param {Bar[]} bars
 */
export function chart(title, series, bars) {
  const step = gridStep(Math.max(...bars.map((bar) => sum(bar.values))));
  const columns = bars.map((bar, index) => column(series, bar.values, index, bars.length, step * GRID_LINES));
  const totals = series.map((_, index) => sum(bars.map((bar) => bar.values[index] ?? 0)));
  const legend = h("figcaption", { "aria-live": "polite", "aria-atomic": "true" });
  let chosen = -1;

  function choose(/** @type {number} */ index) {
    chosen = index;
    columns.forEach((column, other) => column.classList.toggle("chosen", other === index));
    const bar = bars[index];
    const keys = series.map(({ label, tone }, index) =>
      h("span", { class: `key ${tone}` }, label, " ", h("b", {}, (bar?.values ?? totals)[index])),
    );
    const period = bar ? `${dayAndClock(bar.start)} to ${clock(bar.start + HOUR)}` : "Whole period";
    fill(legend, h("span", { class: "period" }, period), keys);
  }

  const plot = svg("svg", { height: HEIGHT + 24, "aria-hidden": "true" }, grid(step), timeAxis(bars), columns);
  const label = `${title}. The arrow keys choose an hour.`;
  const figure = h("figure", { class: "chart", tabindex: 0, "aria-label": label }, plot, legend);
  columns.forEach((column, index) => column.addEventListener("pointerenter", () => choose(index)));
  figure.addEventListener("mouseleave", () => choose(-1));
  figure.addEventListener("blur", () => choose(-1));
  figure.addEventListener("keydown", ({ key }) => {
    const move = ARROWS[key];
    if (move) choose(chosen < 0 ? bars.length - 1 : (chosen + move + bars.length) % bars.length);
  });
  choose(-1);
  return figure;
}
