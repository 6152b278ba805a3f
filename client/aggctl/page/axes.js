// axes.js - a chart's frame, and axes with round numbers and a unit.
import {html, svg} from "./dom.js";
import {SIZE_NAMES} from "./units.js";

export const WIDE = 1080, HALF = 508;

export const frame = (title, width, height, ...children) => svg("svg", {
  class: `chart ${width === WIDE ? "wide" : ""}`, viewBox: `0 0 ${width} ${height}`,
  role: "application", "aria-label": `${title}. The arrow keys read its values.`}, children);

export const label = (x, y, anchor, text, more = {}) =>
  svg("text", {x, y, "text-anchor": anchor, "dominant-baseline": "central", ...more}, text);

export const sideTitle = (plot, text) => label(0, 0, "middle", text,
  {class: "title", transform: `translate(10 ${plot.y + plot.height / 2}) rotate(-90)`});

export const footTitle = (plot, text) =>
  label(plot.x + plot.width / 2, plot.y + plot.height + 35, "middle", text, {class: "title"});

export const footTick = (plot, x, text) => [
  svg("path", {class: "tick", d: `M${x} ${plot.y + plot.height}v5`}),
  label(x, plot.y + plot.height + 15, "middle", text)];

// The least of 1, 2 and 5 times a power of ten that cuts the length into `most` steps or fewer.
export function roundStep(length, most) {
  const power = 10 ** Math.floor(Math.log10(length / most));
  return power * [1, 2, 5, 10].find(factor => length / (power * factor) <= most * (1 + 1e-9));
}

function ticks(from, to, step) {
  const values = [];
  for (let i = Math.ceil(from / step); i * step <= to + step / 1e6 && values.length < 20; i++)
    values.push(Number((i * step).toPrecision(10)));
  return values;
}

export function timeAxis(plot, start_s, end_s) {
  const [unit_s, name] = end_s > 3 * 3600 ? [3600, "h"] : end_s > 300 ? [60, "min"] : [1, "s"];
  const from = start_s / unit_s, to = end_s / unit_s;
  return [
    ticks(from, to, roundStep(to - from, plot.width / 60)).map(
      value => footTick(plot, plot.x + plot.width * (value - from) / (to - from), value)),
    footTitle(plot, `Time after MPI_Init (${name})`)];
}

// From 0 to a round `top` that is no less than `most`. `unitOf(top)` is [unit, title].
export function valueAxis(plot, most, unitOf) {
  const reach = Math.max(most, 1), step = roundStep(reach, 5);
  const top = Math.ceil(reach / step) * step;
  const [unit, title] = unitOf(top);
  const yOf = value => plot.y + plot.height * (1 - value / top);
  const marks = ticks(0, top, step).map(value => [
    svg("path", {class: "rule", d: `M${plot.x} ${yOf(value)}h${plot.width}`}),
    label(plot.x - 8, yOf(value), "end", Number((value / unit).toPrecision(10)))]);
  return {yOf, marks: [marks, sideTitle(plot, title)]};
}

export const rateAxis = (plot, most) => valueAxis(plot, most, top => {
  const power = Math.min(Math.floor(Math.log10(top) / 3), SIZE_NAMES.length - 1);
  return [1000 ** power, `Sent (${SIZE_NAMES[power]}/s)`];
});

// `series` have a `name`, and the `style` of their lines.
export const lineKey = series => html("ul", {class: "legend"}, series.map(({name, style}) =>
  html("li", {},
       svg("svg", {width: 28, height: 10}, svg("path", {class: `line ${style}`, d: "M0 5h28"})),
       name)));
