// grid.js - a grid of coloured cells with its key. What is not known is hatched, never coloured.
import {footTick, frame, label, sideTitle} from "./axes.js";
import {svg} from "./dom.js";
import {probe} from "./probe.js";
import {known} from "./units.js";

// Ever lighter, so that the order holds in grey and with any kind of colour blindness.
const RAMP = [[24, 28, 74], [38, 76, 136], [32, 128, 148], [92, 178, 128], [252, 226, 84]];
const KEY_STEPS = 48, KEY_WIDTH = 144, LABEL_HEIGHT = 17, LETTER_WIDTH = 6.8, MOST_LETTERS = 22;
let patterns = 0;

// A grid with empty cells, which are black, leaves out the `darkest` part.
function colourOf(share, {darkest = 0}) {
  const place = (darkest + (1 - darkest) * Math.max(0, Math.min(1, share))) * (RAMP.length - 1);
  const low = Math.min(Math.floor(place), RAMP.length - 2);
  const mix = (value, i) => Math.round(value + (RAMP[low + 1][i] - value) * (place - low));
  return `rgb(${RAMP[low].map(mix)})`;
}

// The end of a node's name tells it from its neighbours as often as the start does.
function shortened(text) {
  const letters = Array.from(String(text)), half = MOST_LETTERS / 2;
  return letters.length <= MOST_LETTERS ? letters.join("") :
    `${letters.slice(0, half - 1).join("")}…${letters.slice(-half).join("")}`;
}

function colourKey(x, y, scale, hatch) {
  const step = KEY_WIDTH / KEY_STEPS, end = x + KEY_WIDTH;
  const swatch = (left, middle, width, fill) =>
    svg("rect", {x: left, y: middle - 5, width, height: 10, fill});
  return svg("g", {class: "key"},
    Array.from({length: KEY_STEPS},
               (_, i) => swatch(x + i * step, y, step, colourOf(i / (KEY_STEPS - 1), scale))),
    label(x, y + 16, "start", scale.low), label(end, y + 16, "end", scale.high),
    label(end + 14, y, "start", scale.title),
    hatch && [swatch(end + 14, y + 16, 18, hatch),
              label(end + 38, y + 16, "start", "not measured")]);
}

// Evenly spaced ones of `names`, `room` apart or more, as [place along the length, name].
function spaced(names, length, room) {
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(names.length * room / length)));
  return names.map((name, i) => [(i + 0.5) * length / names.length, name])
    .filter((_, i) => i % every === 0);
}

export const bandAxis = (plot, names) =>
  spaced(names, plot.width, 18 + LETTER_WIDTH * String(names[names.length - 1]).length).map(
    ([x, name]) => footTick(plot, plot.x + x, name));

// `cells` has rows of shares from 0 to 1: null where unknown, and false where there is nothing.
// `foot(plot)` draws the lower axis. `pointers` are [row, text], shown at the right.
export function grid({title, width, height, cells, rowNames, rowTitle, scale, foot, describe,
                      pointers = []}) {
  const names = rowNames.map(shortened);
  const longest = texts => LETTER_WIDTH * Math.max(0, ...texts.map(text => text.length));
  const x = Math.max(60, 40 + longest(names));
  const right = 14 + (pointers.length && 12 + longest(pointers.map(([, text]) => text)));
  const plot = {x, y: 8, width: width - x - right, height};
  const cellWidth = plot.width / cells[0].length, cellHeight = height / cells.length;
  const id = `hatch${patterns++}`, hatch = `url(#${id})`;
  const cell = (share, column, row) => svg("rect", {
    x: x + column * cellWidth, y: plot.y + row * cellHeight, width: cellWidth, height: cellHeight,
    class: share === false ? "nothing" : null,
    fill: share === false ? null : known(share) ? colourOf(share, scale) : hatch});
  const chart = frame(title, width, height + 90,
    svg("pattern", {id, width: 6, height: 6, patternUnits: "userSpaceOnUse"},
        svg("path", {class: "tick", d: "M0 6L6 0"})),
    svg("g", {class: "cells"},
        cells.map((shares, row) => shares.map((share, column) => cell(share, column, row)))),
    spaced(names, height, LABEL_HEIGHT * (cellHeight < 12 ? 2 : 1)).map(
      ([y, name]) => label(x - 8, plot.y + y, "end", name)),
    pointers.map(([row, text]) => label(x + plot.width + 4, plot.y + (row + 0.5) * cellHeight,
                                        "start", `◂ ${text}`, {class: "pointer"})),
    sideTitle(plot, rowTitle), foot(plot),
    colourKey(x, height + 64, scale, cells.some(shares => !shares.every(known)) && hatch));
  probe(chart, plot, cells[0].length, cells.length, describe);
  return chart;
}
