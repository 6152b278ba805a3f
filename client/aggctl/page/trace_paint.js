// trace_paint.js - one frame of the timeline. A column of pixels shows how its time was divided,
// which running sums give at the same cost however many calls it covers.
import {roundStep} from "./axes.js";
import {visible} from "./dom.js";
import {CALL_PARTS, GAP_PART, LIFECYCLE_PART, PART_COUNT} from "./trace_calls.js";
import {entryAfter, partOf} from "./trace_calls.js";

export const MOST_ARROWS = 400;
export const AXIS_HEIGHT = 44, TOP_MARGIN = 4;
const NAMED_CALL_WIDTH = 44, MARKED_CALL_WIDTH = 6, TEXT_HEIGHT = 15, GOLDEN = 0.618034;
const ON_LIGHT = "#17202e", ON_DARK = "#fff";

export const rowName = ({rank, thread}) => `rank ${rank}${thread ? `, thread ${thread}` : ""}`;

// The theme's colours, as CSS and as the words of an ImageData.
export function paletteOf(context) {
  const style = getComputedStyle(context.canvas);
  const css = name => style.getPropertyValue(name).trim();
  function word(name) {
    context.fillStyle = css(name);
    const channels = context.fillStyle.match(/\w\w/g).map(digits => parseInt(digits, 16));
    return new Uint32Array(Uint8Array.of(...channels, 255).buffer)[0];
  }
  return {
    font: `12px ${style.fontFamily}`, ink: css("--ink"), soft: css("--soft"), card: css("--card"),
    grey: css("--grey"), hatch: word("--grey"), edge: style.colorScheme === "dark" ? 2.5 : 1,
    parts: Uint32Array.from([...CALL_PARTS.map(([, name]) => name), "--blue"], word),
  };
}

// Each part's time in the row before each edge of a column.
function sampleRow(trace, row, view, columns, edges) {
  const {starts, ends, sums, kind, isSpread} = trace, step = (view.until - view.from) / columns;
  for (let x = 0, entry = row.first; x <= columns; x++) {
    const time = view.from + x * step;
    entry = entryAfter(ends, entry, row.end, time);
    const base = entry * PART_COUNT, out = x * PART_COUNT;
    let passed = entry < row.end ? Math.max(0, time - starts[entry]) : 0;
    const share = passed > 0 && isSpread[kind[entry]] ? passed / (ends[entry] - starts[entry]) : 0;
    for (let part = 0; part < PART_COUNT; part++) {
      const whole = passed > 0 ? sums[base + PART_COUNT + part] - sums[base + part] : 0;
      const taken = share > 0 ? share * whole : Math.min(passed, whole);
      edges[out + part] = sums[base + part] - sums[row.first * PART_COUNT + part] + taken;
      passed -= share > 0 ? 0 : taken;
    }
  }
}

// Stacks the parts from the bottom, under the compute time. Thin rows are dithered, so that a small
// share is not rounded away; in others any call shows.
function paintRow(pixels, columns, bottom, height, edges, lived, {parts, hatch}) {
  const isThin = height < 12, step = lived.step;
  for (let x = Math.max(0, Math.floor(lived.from)); x < Math.min(columns, lived.until); x++) {
    const rounding = isThin ? x * GOLDEN % 1 : 0.5;
    const time = step * (Math.min(x + 1, lived.until) - Math.max(x, lived.from));
    for (let part = 0, filled = 0, sum = 0; part <= PART_COUNT && filled < height; part++) {
      let top = height;
      if (part < PART_COUNT) {
        const amount = edges[(x + 1) * PART_COUNT + part] - edges[x * PART_COUNT + part];
        if (amount <= 0)
          continue;
        sum += amount;
        top = Math.min(height, Math.max(isThin ? 0 : 1, (height * sum / time + rounding) | 0));
      }
      for (const colour = parts[part]; filled < top; filled++)
        pixels[(bottom - filled) * columns + x] =
          part === GAP_PART && (x + bottom - filled) % 7 === 0 ? hatch : colour;
    }
  }
}

export const xOf = (view, time) =>
  view.left + view.width * (time - view.from) / (view.until - view.from);
export const middleOf = (view, row) => TOP_MARGIN + (row - view.firstRow + 0.5) * view.rowHeight;

// The rest of a row's height is room for arrows.
export const barHeight = ({rowHeight}) => rowHeight < 8 ? rowHeight - 1 : rowHeight * 0.64;

function paintRows(context, trace, view, palette, scale, scratch) {
  const columns = Math.round(view.width * scale);
  const lines = Math.ceil(view.rowCount * view.rowHeight * scale) + 1;
  if (!scratch.image || scratch.image.width !== columns || scratch.image.height !== lines) {
    scratch.image = new ImageData(columns, lines);
    scratch.edges = new Float64Array((columns + 1) * PART_COUNT);
  }
  const pixels = new Uint32Array(scratch.image.data.buffer).fill(0);
  const height = Math.round(barHeight(view) * scale), step = (view.until - view.from) / columns;
  for (let index = view.firstRow; index < view.firstRow + view.rowCount; index++) {
    const row = trace.rows[index], middle = (middleOf(view, index) - TOP_MARGIN) * scale;
    const lived = {from: (trace.starts[row.first] - view.from) / step,
                   until: (trace.ends[row.end - 1] - view.from) / step, step};
    sampleRow(trace, row, view, columns, scratch.edges);
    paintRow(pixels, columns, Math.round(middle + height / 2) - 1, height, scratch.edges, lived,
             palette);
  }
  context.putImageData(scratch.image, Math.round(view.left * scale), TOP_MARGIN * scale);
}

// Parts the calls that are wide enough from their neighbours, and names the widest.
function markCalls(context, trace, view, index, palette) {
  const {starts, ends, kinds, kind} = trace, row = trace.rows[index];
  const height = barHeight(view), middle = middleOf(view, index);
  const stride = MARKED_CALL_WIDTH * (view.until - view.from) / view.width;
  let entry = entryAfter(ends, row.first, row.end, view.from);
  while (entry < row.end && starts[entry] < view.until) {
    const {title} = kinds[kind[entry]];
    const left = Math.max(view.left, xOf(view, starts[entry]));
    const width = Math.min(view.left + view.width, xOf(view, ends[entry])) - left;
    if (ends[entry] - starts[entry] >= stride && title) {
      context.fillStyle = palette.card;
      if (left > view.left)
        context.fillRect(Math.round(left), middle - height / 2, 0.5, height);
      if (width >= NAMED_CALL_WIDTH && context.measureText(title).width + 8 <= width) {
        context.fillStyle = inkOn(trace, entry, palette);
        context.fillText(visible(title), left + width / 2, middle);
      }
    }
    entry = entryAfter(ends, entry + 1, row.end, ends[entry] + stride);
  }
}

// The colour of a name that shows against most of its entry.
function inkOn(trace, entry, palette) {
  const half = (trace.ends[entry] - trace.starts[entry]) / 2;
  const times = CALL_PARTS.map((_, part) => partOf(trace, entry, part));
  if (times[GAP_PART] > half || times[LIFECYCLE_PART] > half)
    return times[GAP_PART] > half ? palette.ink : palette.card;
  return times.reduce((sum, time) => sum + time) > half ? ON_LIGHT : ON_DARK;
}

// Those on their way in the view, from or to one of its rows; one more than can be drawn at most.
function messagesIn({messages, starts, ends}, view) {
  const {from, to, fromRow, toRow} = messages, found = [];
  const first = view.firstRow, end = first + view.rowCount;
  for (let i = 0; i < messages.length && found.length <= MOST_ARROWS; i++)
    if (starts[from[i]] <= view.until && ends[to[i]] >= view.from &&
        (fromRow[i] >= first && fromRow[i] < end || toRow[i] >= first && toRow[i] < end))
      found.push(i);
  return found;
}

// The edge makes a line show on light bars and on dark ones.
function strokeEdged(context, path, palette, weight) {
  for (const [colour, width] of [[palette.card, weight + palette.edge], [palette.ink, weight]]) {
    context.strokeStyle = colour;
    context.lineWidth = width;
    context.stroke(path);
  }
}

// A canvas loses its precision far outside its edges, so each line is first cut near them.
function drawArrows(context, trace, view, list, palette, weight) {
  const {from, to, fromRow, toRow} = trace.messages, lines = new Path2D(), heads = new Path2D();
  for (const i of list) {
    const x0 = xOf(view, trace.starts[from[i]]), y0 = middleOf(view, fromRow[i]);
    const x1 = xOf(view, trace.ends[to[i]]), y1 = middleOf(view, toRow[i]);
    const cut = x => Math.max(0, Math.min(view.left + view.width + 20, x));
    const yAt = (x, y) => x === cut(x) ? y : y0 + (y1 - y0) * (cut(x) - x0) / (x1 - x0);
    lines.moveTo(cut(x0), yAt(x0, y0));
    lines.lineTo(cut(x1), yAt(x1, y1));
    const angle = Math.atan2(y1 - y0, x1 - x0), size = Math.min(7, view.rowHeight) + weight;
    heads.moveTo(cut(x1), y1);
    for (const turn of [-0.4, 0.4])
      heads.lineTo(cut(x1) - size * Math.cos(angle + turn), y1 - size * Math.sin(angle + turn));
    heads.closePath();
  }
  strokeEdged(context, lines, palette, weight);
  strokeEdged(context, heads, palette, 0.5);
  context.fillStyle = palette.ink;
  context.fill(heads);
}

// Far into a run, the ticks count from a round time before the view.
function drawAxis(context, view, palette) {
  const length = view.until - view.from, top = TOP_MARGIN + view.rowCount * view.rowHeight;
  const step = Math.max(1, roundStep(length, view.width / 80));
  const power = Math.min(3, Math.floor(Math.log10(step * 10) / 3));
  const unit = 1000 ** power, grain = 10 ** Math.ceil(Math.log10(length));
  const base = view.until > 1000 * step ? Math.floor(view.from / grain) * grain : 0;
  context.textAlign = "center";
  for (let time = Math.ceil(view.from / step) * step; time <= view.until; time += step) {
    context.fillStyle = palette.grey;
    context.fillRect(Math.round(xOf(view, time)), top, 1, 5);
    context.fillStyle = palette.soft;
    context.fillText(Number(((time - base) / unit).toPrecision(10)), xOf(view, time), top + 15);
  }
  const name = ["ns", "µs", "ms", "s"][power], digits = Math.max(0, 9 - Math.log10(grain));
  context.fillStyle = palette.ink;
  context.fillText(`Time (${name})${base ? ` after ${(base / 1e9).toFixed(digits)} s` : ""}`,
                   view.left + view.width / 2, top + 35);
}

function drawRowNames(context, trace, view, palette) {
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(TEXT_HEIGHT / view.rowHeight)));
  context.textAlign = "right";
  context.fillStyle = palette.soft;
  for (let row = view.firstRow; row < view.firstRow + view.rowCount; row++)
    if (row % every === 0)
      context.fillText(rowName(trace.rows[row]), view.left - 8,
                       Math.max(TEXT_HEIGHT / 2, middleOf(view, row)));
}

function drawChosen(context, trace, view, {row, entry, messages}, palette) {
  const left = Math.max(0, xOf(view, trace.starts[entry])), height = barHeight(view);
  const right = Math.min(view.left + view.width + 9, xOf(view, trace.ends[entry]));
  const outline = new Path2D();
  outline.rect(left, middleOf(view, row) - height / 2, Math.max(1, right - left), height);
  strokeEdged(context, outline, palette, 1.5);
  drawArrows(context, trace, view, messages.slice(0, MOST_ARROWS), palette, 2);
}

// Gives the number of messages in the view, which is over MOST_ARROWS if they were left out.
export function paintTrace(context, trace, view, chosen, palette, scratch) {
  const scale = context.canvas.width / view.canvasWidth, messages = messagesIn(trace, view);
  context.setTransform(scale, 0, 0, scale, 0, 0);
  context.clearRect(0, 0, view.canvasWidth, context.canvas.height / scale);
  paintRows(context, trace, view, palette, scale, scratch);
  context.font = palette.font;
  context.textBaseline = "middle";
  drawAxis(context, view, palette);
  drawRowNames(context, trace, view, palette);
  context.save();
  context.beginPath();
  context.rect(view.left, 0, view.width, TOP_MARGIN + view.rowCount * view.rowHeight);
  context.clip();
  context.textAlign = "center";
  for (let i = 0; i < view.rowCount && barHeight(view) >= TEXT_HEIGHT - 2; i++)
    markCalls(context, trace, view, view.firstRow + i, palette);
  if (messages.length <= MOST_ARROWS)
    drawArrows(context, trace, view, messages, palette, 1);
  if (chosen)
    drawChosen(context, trace, view, chosen, palette);
  context.restore();
  return messages.length;
}
