// throughput.js - bytes a second over time, from the view `throughput`.
import {HALF, frame, lineKey, rateAxis, timeAxis} from "./axes.js";
import {chooser, groupBy, remark, svg} from "./dom.js";
import {grid} from "./grid.js";
import {NO_TIMELINE} from "./heatmap.js";
import {probe} from "./probe.js";
import {counted, during, known, rate, span} from "./units.js";

const STYLES = 5; // .series0 and so on

const nameOf = kind => kind === "mpi" ? "MPI payload" : `${kind} ports`;

export const mostRate = rows => Math.max(0, ...rows.map(row => row.bytes_per_s));

// A step for each interval that `wanted` keeps, joined to its neighbour's.
function steps(rows, wanted, plot, yOf) {
  const width = plot.width / rows.length;
  return rows.map((row, i) => !wanted(row) ? "" :
    `${i > 0 && wanted(rows[i - 1]) ? "L" : "M"}${plot.x + i * width} ${yOf(row.bytes_per_s)}` +
    `h${width}`).join("");
}

// Charts that are given the same `most` and `kinds` share their scale and their colours.
export function throughput({throughput: rows, coverage}, width, most, kinds) {
  if (!rows || rows.length === 0)
    return remark(NO_TIMELINE);
  const plot = {x: 60, y: 8, width: width - 74, height: 200};
  const {yOf, marks} = rateAxis(plot, most || mostRate(rows));
  const groups = groupBy(rows, "kind");
  const series = Array.from(groups, ([kind, own]) => ({
    name: nameOf(kind), own,
    // Every node has a payload, but not each kind of port.
    nodes: kind === "mpi" ? coverage.nodes : Math.max(...own.map(row => row.nodes)),
    style: `series${(kinds || Array.from(groups.keys())).indexOf(kind) % STYLES}`}));
  const isPartial = (row, nodes) => row.nodes > 0 && row.nodes < nodes;
  const intervals = series[0].own;
  const chart = frame("Throughput over time", width, 256, marks,
    timeAxis(plot, intervals[0].start_s, intervals[intervals.length - 1].end_s),
    series.map(({own, nodes, style}) => [
      svg("path", {class: `line ${style}`,
                   d: steps(own, row => row.nodes > 0 && row.nodes === nodes, plot, yOf)}),
      svg("path", {class: `line partial ${style}`,
                   d: steps(own, row => isPartial(row, nodes), plot, yOf)})]));
  probe(chart, plot, intervals.length, 1, i => [during(intervals[i]), ...series.map(
    ({name, own, nodes}) => [
      isPartial(own[i], nodes) ? `${name}, ${own[i].nodes} of ${counted(nodes, "node")}` : name,
      known(own[i].bytes_per_s) ? rate(own[i].bytes_per_s) : "not measured"])]);
  return [
    chart,
    lineKey(series),
    series.some(({own, nodes}) => own.some(row => isPartial(row, nodes))) &&
      remark("A faint line is the sum of only some of the nodes.")];
}

function describeNodes(band, cell) {
  const title = span(band.first_node, band.last_node);
  if (!cell || cell.nodes === 0)
    return [title, ["sent", "not measured"]];
  if (band.first_node === band.last_node)
    return [`${title}, ${during(cell)}`, ["sent", rate(cell.bytes_per_s)]];
  return [`${title}, ${during(cell)}`, [`most: ${cell.max_node}`, rate(cell.max_bytes_per_s)],
          [`least: ${cell.min_node}`, rate(cell.min_bytes_per_s)],
          [`sum of ${counted(cell.nodes, "node")}`, rate(cell.bytes_per_s)]];
}

function drawNodes(rows, kind, field) {
  const bands = Array.from(groupBy(rows, "first_node").values());
  const cells = bands.map(band => band.filter(row => row.kind === kind));
  const intervals = cells.find(own => own.length > 0);
  const most = Math.max(1, ...cells.flat().map(row => row.max_bytes_per_s));
  return grid({
    title: "Throughput by node and time",
    width: HALF,
    height: Math.min(350, 120 + 40 * bands.length),
    cells: cells.map(own => intervals.map(
      (_, i) => own[i] && known(own[i][field]) ? own[i][field] / most : null)),
    rowNames: bands.map(([row]) => row.first_node),
    rowTitle: "Node",
    scale: {low: "0", high: rate(most), title: "sent by one node"},
    foot: plot => timeAxis(plot, intervals[0].start_s, intervals[intervals.length - 1].end_s),
    describe: (interval, band) => describeNodes(bands[band][0], cells[band][interval]),
  });
}

export function nodeThroughput(rows) {
  if (!rows || rows.length === 0)
    return remark(NO_TIMELINE);
  const isBinned = rows.some(row => row.first_node !== row.last_node);
  const ends = [["Slowest node of each band", "min_bytes_per_s"], ["Fastest", "max_bytes_per_s"]];
  const kinds = Array.from(groupBy(rows, "kind").keys(), kind => [nameOf(kind), kind]);
  return chooser("Counted by", kinds, kind => chooser("Figure of a band",
    ends.slice(0, isBinned ? 2 : 1), field => drawNodes(rows, kind, field)));
}
