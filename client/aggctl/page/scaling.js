// scaling.js - speed-up and efficiency against ranks, from a comparison's `scaling`.
import {HALF, footTick, footTitle, frame, lineKey, valueAxis} from "./axes.js";
import {abreast, html, section, svg} from "./dom.js";
import {probe} from "./probe.js";
import {column, table} from "./table.js";
import {lineOf} from "./tables.js";
import {count, counted, known, percent, ratio, seconds} from "./units.js";

const MOST_RANK_TICKS = 9;
const SPEEDUPS = [["Speed-up", row => row.speedup], ["Perfect scaling", row => row.ideal_speedup]];
const EFFICIENCIES = [
  ["Efficiency", row => row.efficiency],
  ["Load balance", row => row.factors.load_balance],
  ["Communication", row => row.factors.communication_efficiency],
  ["Computation", row => row.factors.computation_scalability]];

// The runs are evenly spaced, which is a logarithmic axis for the usual doublings.
function chartByRanks(title, rows, figures, nameOf) {
  const plot = {x: 60, y: 8, width: HALF - 74, height: 200};
  const series = figures.map(
    ([name, valueOf], i) => ({name, style: `series${i}`, values: rows.map(valueOf)}));
  const most = Math.max(...series.flatMap(({values}) => values));
  const {yOf, marks} = valueAxis(plot, most, () => [1, title]);
  const xOf = i => plot.x + plot.width * (i + 0.5) / rows.length;
  const traceOf = values => values.map((value, i) => !known(value) ? "" :
    `${known(values[i - 1]) ? "L" : "M"}${xOf(i)} ${yOf(value)}`).join("");
  const stride = Math.ceil(rows.length / MOST_RANK_TICKS);
  const chart = frame(`${title} by ranks`, HALF, 256, marks, footTitle(plot, "Ranks"),
    rows.map((row, i) => i % stride === 0 && footTick(plot, xOf(i), count(row.ranks))),
    series.map(({style, values}) => [
      svg("path", {class: `line ${style}`, d: traceOf(values)}),
      values.map((value, i) => known(value) &&
        svg("circle", {class: `point ${style}`, cx: xOf(i), cy: yOf(value), r: 3}))]));
  probe(chart, plot, rows.length, 1, i => [
    nameOf(rows[i]), ...series.map(({name, values}) => [name, ratio(values[i])])]);
  return [chart, lineKey(series)];
}

export function scalingOf({sides, scaling, scaling_functions: functions, scaling_paths: paths}) {
  if (!scaling)
    return null;
  const sideOf = letter => sides.find(({side}) => side === letter);
  const describe = letter =>
    `${sideOf(letter).name} on ${counted(sideOf(letter).coverage.world_size, "rank")}`;
  const base = describe(scaling[0].base), nameOf = row => describe(row.side);
  const measured = scaling.filter(row => known(row.speedup));
  const lossTable = (rows, ...about) => table([
    column("Function", "function"), ...about, column(base, "base_s", seconds),
    column(nameOf(rows[0]), "time_s", seconds), column("Lost", "lost_s", seconds, true),
    column("Of wall time", "lost_pct", percent)], rows);
  return [
    measured.length > 1 && abreast(
      section("speedup", "Speed-up", `Over ${base}, if all runs solved the same problem.`,
              chartByRanks("Speed-up", measured, SPEEDUPS, nameOf)),
      section("efficiency", "Efficiency", "The other three multiply to it.",
              chartByRanks("Efficiency", measured, EFFICIENCIES, nameOf))),
    section("scaling", "Scaling", `Against ${base}.`, table([
      column("Run", row => sideOf(row.side).name), column("Ranks", "ranks", count),
      column("Wall time", "wall_s", seconds), column("Speed-up", "speedup", ratio),
      ...EFFICIENCIES.map(([name, valueOf]) => column(name, valueOf, ratio)),
      column("Unknown because", "reason")], scaling)),
    functions.length > 0 && section("scaling_functions", "Functions that do not scale",
      "MPI of the mean rank, and code of the slowest sampled rank.", lossTable(functions)),
    paths.length > 0 && section("scaling_paths", "Call paths that do not scale",
      "Of the mean rank. Open a caller for its whole path.", lossTable(paths,
        column("From", row => row.caller || "(other)", (caller, row) =>
          html("details", {}, html("summary", {}, caller), row.path)),
        column("Place", lineOf), column("By way of", "routine")))];
}
