// comparison.js - the page of runs side by side, from the document of docs/using/compare.md.
import {HALF} from "./axes.js";
import {sized, splitBar, splitKey, timeOf} from "./bars.js";
import {abreast, groupBy, html, masthead, notes, section} from "./dom.js";
import {heatmap} from "./heatmap.js";
import {coverageOf, runName, stateOf} from "./report.js";
import {scalingOf} from "./scaling.js";
import {column, table} from "./table.js";
import {mostRate, throughput} from "./throughput.js";
import {count, known, plain, ratio, seconds, showIn} from "./units.js";

const factor = value =>
  known(value) ? `${value < 100 ? ratio(value) : count(Math.round(value))}×` : plain(value);

function comparedTable(comparison, {key, title, name, detail, figures}) {
  const figureOf = row => figures.find(figure => figure.key === row.figure);
  const rows = (comparison[key] || []).filter(row => row.values.some(known));
  const ofSides = comparison.sides.flatMap((side, i) => [
    column(side.name, row => row.values[i], (value, row) => showIn(figureOf(row).unit)(value)),
    i > 0 && column(`${side.name} / ${comparison.sides[0].name}`, row => row.ratios[i], factor),
  ]).filter(Boolean);
  return rows.length > 0 && section(key, title, null, table(
    [column(name, "name"), column(detail, "detail"), column("Figure", row => figureOf(row).label),
     ...ofSides], rows, comparison[`${key}_left_out`]));
}

const sideCard = side => html("div", {class: "tile side"},
  html("b", {}, side.name),
  html("span", {}, runName(side), side.label && `: ${side.label}`),
  html("span", {}, `On ${side.interconnect || "an unknown network"}`),
  html("small", {}, stateOf(side), coverageOf(side)));

function splitsOf({sides, summary}) {
  const times = sides.map(
    (_, i) => Object.fromEntries(summary.map(row => [row.figure, row.values[i]])));
  const full_s = Math.max(...times.map(timeOf));
  return section("split", "Where the time goes", "Of the mean rank, as collected.",
    sides.map((side, i) => html("div", {class: "labelled"}, html("b", {}, side.name),
                                splitBar(times[i], full_s))),
    splitKey(...times));
}

// Gains grow to the left of the middle, and losses to the right.
function causesOf({sides, changes}) {
  const nameOf = change => sides.find(({side}) => side === change.side).name;
  const causes = ["communication", "imbalance", "compute"];
  const explained = changes.filter(change => known(change.difference_s));
  const most_s = Math.max(1e-9, ...explained.flatMap(
    change => causes.map(cause => Math.abs(change[`${cause}_s`]))));
  const signed = value =>
    known(value) ? `${value < 0 ? "−" : "+"}${seconds(Math.abs(value))}` : plain(value);
  const row = (name, value) => html("div", {class: "meter"}, html("div", {}, name),
    html("div", {class: "signed"},
         sized(html("div", {class: value < 0 ? "gain" : "loss"}), Math.abs(value) / most_s / 2)),
    html("b", {}, signed(value)));
  return section("causes", "What made the difference",
    explained.length > 0 ? `In wall time, for the work of ${sides[0].name}.` :
      "The runs' work cannot be compared.",
    explained.map(change => [
      html("h3", {}, `${nameOf(change)} against ${sides[0].name}: ${signed(change.difference_s)}`,
           change.significant === false && ", too small to mean anything"),
      causes.map(cause => row(cause, change[`${cause}_s`]))]));
}

function picturesOf(sides) {
  const rows = sides.flatMap(side => side.throughput || []);
  const kinds = Array.from(groupBy(rows, "kind").keys());
  const maps = sides.map(side => side.heatmap || []);
  return [
    abreast(sides.map(side => section(`throughput-${side.side}`, `Throughput of ${side.name}`,
      null, throughput(side, HALF, mostRate(rows), kinds)))),
    sides.some(side => side.heatmap) && abreast(sides.map(side => section(
      `heatmap-${side.side}`, `Ranks of ${side.name}`, null,
      heatmap(side.heatmap, HALF, null, maps))))];
}

export function comparisonPage(comparison) {
  const {sides, changes, settings} = comparison;
  const title = sides.length > 2 ? `${sides.length} runs compared` :
    `${runName(sides[0])} against ${runName(sides[1]).replace("Job", "job")}`;
  return {title, heading: masthead(title), parts: [
    html("section", {id: "verdict"},
         changes.map(change => html("p", {class: "verdict"}, change.verdict))),
    notes(comparison.notes),
    html("div", {id: "tiles"}, sides.map(sideCard)),
    scalingOf(comparison),
    abreast(splitsOf(comparison), causesOf(comparison)),
    picturesOf(sides),
    settings.length > 0 && section("settings", "Settings that differ", null, table(
      [column("Setting", "name"), ...sides.map(({name}, i) => column(name, row => row.values[i]))],
      settings, comparison.settings_left_out)),
    comparison.tables.map(entry => comparedTable(comparison, entry)),
  ]};
}
