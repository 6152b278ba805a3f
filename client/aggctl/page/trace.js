// trace.js - the timeline of a traced run: which part is in view, and how the user moves that.
import {html, remark, section} from "./dom.js";
import {hideTip, showTip} from "./probe.js";
import {CALL_PARTS, PART_COUNT, entryAfter, extentOf, messagesOf} from "./trace_calls.js";
import {unpackTrace} from "./trace_calls.js";
import {AXIS_HEIGHT, MOST_ARROWS, TOP_MARGIN, middleOf, paintTrace} from "./trace_paint.js";
import {paletteOf, rowName, xOf} from "./trace_paint.js";
import {describeEntry, instant, lasting} from "./trace_tips.js";
import {count, counted} from "./units.js";

const PLOT_HEIGHT = 512, TALLEST_ROW = 56, MOST_ROWS_IN_VIEW = 128, LEAST_ROWS_IN_VIEW = 8;
const SHORTEST_VIEW_NS = 100, PICKING_PIXELS = 3, TIP_REACH = 240;

const clamped = (value, least, most) => Math.max(least, Math.min(most, value));

class TraceView {
  constructor(trace, canvas, onPaint) {
    Object.assign(this, {trace, canvas, onPaint, context: canvas.getContext("2d"), scratch: {}});
    this.extent = extentOf(trace);
    this.mostRows = Math.min(trace.rows.length, MOST_ROWS_IN_VIEW);
    this.height = this.mostRows * Math.min(TALLEST_ROW, Math.floor(PLOT_HEIGHT / this.mostRows));
    canvas.style.height = `${TOP_MARGIN + this.height + AXIS_HEIGHT}px`;
    this.reset();
  }

  // After a change of size or theme.
  measure() {
    const {canvas, context} = this;
    this.canvasWidth = canvas.clientWidth;
    canvas.width = Math.round(this.canvasWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    this.palette = paletteOf(context);
    context.font = this.palette.font;
    const longest = this.trace.rows.map(rowName).reduce((a, b) => b.length >= a.length ? b : a);
    this.left = Math.ceil(context.measureText(longest).width) + 14;
    this.width = Math.max(1, this.canvasWidth - this.left - 14);
    this.paint();
  }

  paint() {
    this.isStale = false;
    if (this.canvasWidth > 0)
      this.onPaint(paintTrace(this.context, this.trace, this, this.chosen, this.palette,
                              this.scratch));
  }

  repaint() {
    if (!this.isStale)
      requestAnimationFrame(() => this.paint());
    this.isStale = true;
  }

  show(from, length) {
    const [first, last] = this.extent;
    length = Math.min(last - first, Math.max(SHORTEST_VIEW_NS, length));
    this.from = clamped(from, first, last - length);
    this.until = this.from + length;
    this.choose(null);
    this.repaint();
  }

  showRows(first, number = this.rowCount) {
    this.rowCount = clamped(number, Math.min(LEAST_ROWS_IN_VIEW, this.mostRows), this.mostRows);
    this.firstRow = clamped(Math.round(first), 0, this.trace.rows.length - this.rowCount);
    this.rowHeight = this.height / this.rowCount;
    this.repaint();
  }

  reset() {
    this.show(0, Infinity);
    this.showRows(0, Infinity);
  }

  get length() {
    return this.until - this.from;
  }

  // `across` stays where it is: 0 is the left edge, and 1 the right.
  zoom(factor, across) {
    const length = Math.max(SHORTEST_VIEW_NS, this.length * factor);
    this.show(this.from + across * (this.length - length), length);
  }

  // About the chosen call, if there is one.
  step(factor) {
    const {chosen, trace} = this;
    const middle = chosen && (trace.starts[chosen.entry] + trace.ends[chosen.entry]) / 2;
    this.zoom(factor, chosen ? clamped((middle - this.from) / this.length, 0, 1) : 0.5);
    if (chosen)
      this.reveal(chosen.row, chosen.entry);
  }

  zoomRows(factor, down) {
    const row = this.firstRow + down * this.rowCount;
    this.showRows(0, (factor > 1 ? Math.ceil : Math.floor)(this.rowCount * factor));
    this.showRows(row - down * this.rowCount);
    this.choose(null);
  }

  choose(row, entry, x) {
    const before = this.chosen;
    if (row === null) {
      this.chosen = null;
      if (before)
        hideTip();
    } else {
      if (!before || before.entry !== entry)
        this.chosen = {row, entry, messages: messagesOf(this.trace, entry)};
      // Under the rows, if they are near, so that it hides none of the call's arrows.
      const box = this.canvas.getBoundingClientRect();
      const top = box.top + Math.min(this.height + AXIS_HEIGHT, middleOf(this, row) + TIP_REACH);
      showTip({getBoundingClientRect: () => ({left: box.left + x, right: box.left + x, top})},
              describeEntry(this.trace, this.chosen));
    }
    if (this.chosen !== before)
      this.repaint();
  }

  // The entry of a row that is nearest to a time.
  nearest(index, time) {
    const {starts, ends, rows} = this.trace, {first, end} = rows[index];
    const after = entryAfter(ends, first, end - 1, time);
    return after > first && time - ends[after - 1] < starts[after] - time ? after - 1 : after;
  }

  point(x, y) {
    const row = this.firstRow + Math.floor((y - TOP_MARGIN) / this.rowHeight);
    if (x < this.left || row < this.firstRow || row >= this.firstRow + this.rowCount)
      return this.choose(null);
    const entry = this.nearest(row, this.from + this.length * (x - this.left) / this.width);
    const isNear = xOf(this, this.trace.starts[entry]) - PICKING_PIXELS <= x &&
                   x <= xOf(this, this.trace.ends[entry]) + PICKING_PIXELS;
    return this.choose(isNear ? row : null, entry, x);
  }

  // Chooses an entry, and moves the view if it is outside.
  reveal(row, entry) {
    const start = this.trace.starts[entry], end = this.trace.ends[entry];
    if (end < this.from || start > this.until)
      this.show(start - this.length / 2, this.length);
    this.showRows(clamped(this.firstRow, row + 1 - this.rowCount, row));
    this.choose(row, entry, xOf(this, clamped((start + end) / 2, this.from, this.until)));
  }

  // Chooses the next call in time or in another row; at first, the one in the middle of the view.
  walk(entries, rows) {
    const {chosen, trace} = this;
    if (!chosen)
      return this.reveal(this.firstRow, this.nearest(this.firstRow, this.from + this.length / 2));
    const row = clamped(chosen.row + rows, 0, trace.rows.length - 1);
    const {first, end} = trace.rows[row];
    return this.reveal(row, row === chosen.row ? clamped(chosen.entry + entries, first, end - 1) :
      this.nearest(row, trace.ends[chosen.entry]));
  }

  // Fills the view with the chosen call and its messages.
  fit() {
    if (!this.chosen)
      return;
    const {row, entry, messages} = this.chosen, {starts, ends, messages: {from, to}} = this.trace;
    const start = messages.reduce((least, i) => Math.min(least, starts[from[i]]), starts[entry]);
    const end = messages.reduce((most, i) => Math.max(most, ends[to[i]]), ends[entry]);
    const length = Math.max(SHORTEST_VIEW_NS, 1.5 * (end - start));
    this.show((start + end - length) / 2, length);
    this.reveal(row, entry);
  }
}

// At the whole run, turning the wheel further out scrolls the page as usual.
function followWheel(view, event) {
  const unit = event.deltaMode ? 30 : 1, across = event.deltaX * unit, down = event.deltaY * unit;
  const before = [view.from, view.until, view.rowCount].join();
  if (event.shiftKey)
    view.zoomRows(2 ** ((down || across) / 300), event.offsetY / view.height);
  else if (Math.abs(across) > Math.abs(down))
    view.show(view.from + view.length * across / view.width, view.length);
  else
    view.zoom(2 ** (down / (event.ctrlKey ? 50 : 150)),
              clamped((event.offsetX - view.left) / view.width, 0, 1));
  if (down < 0 || before !== [view.from, view.until, view.rowCount].join())
    event.preventDefault();
}

function followPointer(view) {
  const {canvas} = view;
  let grip = null;
  canvas.addEventListener("pointerdown", event => {
    grip = {x: event.offsetX, y: event.offsetY, from: view.from, row: view.firstRow};
    canvas.setPointerCapture(event.pointerId);
    view.point(event.offsetX, event.offsetY);
  });
  canvas.addEventListener("pointermove", ({offsetX, offsetY}) => {
    if (!grip)
      return view.point(offsetX, offsetY);
    view.show(grip.from - view.length * (offsetX - grip.x) / view.width, view.length);
    return view.showRows(grip.row - (offsetY - grip.y) / view.rowHeight);
  });
  canvas.addEventListener("lostpointercapture", () => grip = null);
  canvas.addEventListener("pointerleave", () => view.choose(null));
  canvas.addEventListener("dblclick", ({offsetX, offsetY}) => {
    view.point(offsetX, offsetY);
    view.fit();
  });
  canvas.addEventListener("wheel", event => followWheel(view, event), {passive: false});
}

function followKeys(view) {
  const pan = share => view.show(view.from + share * view.length, view.length);
  const turn = pages => {
    view.choose(null);
    view.showRows(view.firstRow + pages * view.rowCount);
  };
  const keys = {
    "+": () => view.step(0.5), "=": () => view.step(0.5), "-": () => view.step(2),
    ArrowLeft: () => pan(-0.2), ArrowRight: () => pan(0.2), Home: () => view.reset(),
    ArrowUp: () => view.walk(0, -1), ArrowDown: () => view.walk(0, 1),
    p: () => view.walk(-1, 0), n: () => view.walk(1, 0), Enter: () => view.fit(),
    PageUp: () => turn(-1), PageDown: () => turn(1), Escape: () => view.choose(null),
  };
  view.canvas.addEventListener("keydown", event => {
    if (!keys[event.key] || event.altKey || event.ctrlKey || event.metaKey)
      return;
    event.preventDefault();
    keys[event.key]();
  });
  view.canvas.addEventListener("blur", () => view.choose(null));
}

function whatIsInView(view, arrows, isSummed) {
  const {rows} = view.trace, last = rows[view.firstRow + view.rowCount - 1];
  return [
    `${lasting(view.length)} from ${instant(view.from, view.length)}`,
    view.rowCount < rows.length &&
      `ranks ${rows[view.firstRow].rank}–${last.rank}; drag up or down for the others`,
    isSummed ? "calls are summed here" :
    arrows > MOST_ARROWS ? "zoom in to see the messages" : counted(arrows, "message"),
  ].filter(Boolean).join(" · ");
}

// A strip of the whole run, with the part in view and the part that has single calls.
function locator() {
  const [detail, thumb] = ["detail", "thumb"].map(name => html("div", {class: name}));
  const strip = html("div", {class: "locator"}, detail, thumb);
  function attach(view) {
    function move(event) {
      const box = strip.getBoundingClientRect(), [first, last] = view.extent;
      const time = first + (last - first) * (event.clientX - box.left) / box.width;
      if (event.buttons)
        view.show(time - view.length / 2, view.length);
    }
    strip.addEventListener("pointerdown", event => {
      strip.setPointerCapture(event.pointerId);
      move(event);
    });
    strip.addEventListener("pointermove", move);
  }
  function update({extent: [first, last], from, until, left, width}, stretch) {
    const share = time => 100 * clamped((time - first) / (last - first), 0, 1);
    Object.assign(strip.style, {marginLeft: `${left}px`, width: `${width}px`});
    for (const [element, [start, end]] of [[thumb, [from, until]], [detail, stretch || [0, 0]]])
      Object.assign(element.style, {left: `${share(start)}%`,
                                    width: `${share(end) - share(start)}%`});
  }
  return {strip, attach, update};
}

function legendOf(trace) {
  const totals = trace.sums.subarray(-PART_COUNT);
  const item = (kind, name) => html("li", {}, html("i", {class: kind}), name);
  return html("ul", {class: "legend"}, item("compute_s", "Compute"),
    CALL_PARTS.map(([name], part) => totals[part] > 0 && item(`call-part${part}`, name)),
    trace.messages.length > 0 && html("li", {}, html("b", {}, "→"), "Message"));
}

function whatIsLeftOut({calls, messages, arrows, stretch_ns}, [first, last]) {
  const [from, until] = stretch_ns.map(time => clamped(time, first, last));
  return `The trace has ${count(calls)} calls, which is too many for a page. Single calls, and ` +
    `${count(arrows)} of ${counted(messages, "message")}, are here from ` +
    `${instant(from, until - from)} to ${instant(until, until - from)}. Elsewhere short calls ` +
    "are summed. For any other part, use aggctl trace --start TIME --end TIME -o run.json.";
}

function mountTrace(stage, timeline, trace) {
  const canvas = html("canvas", {tabindex: 0, role: "application",
                                 "aria-label": "Each rank's MPI calls over time"});
  const status = html("span", {class: "remark", id: "in-view"}), whole = locator();
  const stretch = timeline.stretch_ns;
  const view = new TraceView(trace, canvas, arrows => {
    const isSummed = stretch && (view.until < stretch[0] || view.from > stretch[1]);
    status.textContent = whatIsInView(view, arrows, isSummed);
    whole.update(view, stretch);
  });
  function button(name, text, act) {
    const element = html("button", {type: "button", "aria-label": name}, text);
    element.addEventListener("click", act);
    return element;
  }
  stage.replaceChildren(html("div", {},
    html("div", {class: "chooser"}, button("Zoom in", "+", () => view.step(0.5)),
         button("Zoom out", "−", () => view.step(2)),
         button("Whole run", "Whole run", () => view.reset()),
         stretch && button("Single calls", "Single calls",
                           () => view.show(stretch[0], stretch[1] - stretch[0])), status),
    whole.strip, canvas, legendOf(trace),
    stretch && html("p", {class: "remark", id: "left-out"}, whatIsLeftOut(timeline, view.extent)),
    html("p", {class: "remark keys"},
         "The wheel zooms, dragging moves, and a double click fills the view with one call. " +
         (trace.rows.length > LEAST_ROWS_IN_VIEW ? "With Shift the wheel zooms the ranks. " : "") +
         "Keys: + and − zoom, ← and → move, N, P, ↑ and ↓ go from call to call, Enter fills the " +
         "view with it, and Home shows the whole run.")));
  followPointer(view);
  followKeys(view);
  whole.attach(view);
  new ResizeObserver(() => view.measure()).observe(canvas);
  new MutationObserver(() => view.measure()).observe(document.documentElement, {attributes: true});
}

export function traceSection(timeline) {
  const stage = html("div", {}, remark("Reading the trace…"));
  unpackTrace(timeline).then(
    trace => trace.rows.length > 0 ? mountTrace(stage, timeline, trace) :
      stage.replaceChildren(remark("The trace has no calls of these ranks.")),
    () => stage.replaceChildren(remark("This browser cannot unpack the trace; try a newer one.")));
  return section("trace", "Timeline of calls",
    "From the trace. Where many calls share a pixel, its column shows their shares of the time. " +
    "Within one call, the wait is drawn first.", stage);
}
