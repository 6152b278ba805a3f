// report.js - the page of one run.
import {WIDE} from "./axes.js";
import {meter, splitBar, splitKey, timeOf} from "./bars.js";
import {abreast, html, masthead, notes, remark, section} from "./dom.js";
import {flameSections} from "./flame.js";
import {heatmap} from "./heatmap.js";
import {matrix} from "./matrix.js";
import {tablesOf} from "./tables.js";
import {nodeThroughput, throughput} from "./throughput.js";
import {traceSection} from "./trace.js";
import {capitalised, count, counted, date, known, percent, rate, ratio, seconds} from "./units.js";

export const runName = run => `Job ${run.job}${run.runs > 1 ? `, run ${run.run}` : ""}`;

export const stateOf = run => [
  html("span", {class: `badge ${run.state}`}, run.state), " ",
  run.coverage.cap && [html("span", {class: "badge"}, `capped by ${run.coverage.cap}`), " "]];

export function coverageOf({coverage}) {
  const {ranks_selected, ranks_seen, world_size, nodes, covered_s, region} = coverage;
  return `${count(ranks_selected)} of ${counted(world_size, "rank")}` +
         `${ranks_selected < ranks_seen ? " selected," : ""} on ${counted(nodes, "node")}, ` +
         `for ${seconds(covered_s)}${known(region) ? ` in region ${region}` : ""}`;
}

function headingOfRun(report) {
  const programs = report.programs.slice(0, 4).map(row => row.program).join(" + ") +
                   (report.programs.length > 4 ? " + …" : "");
  const facts = [coverageOf(report), programs, report.library, report.user && `user ${report.user}`,
                 `started ${date(report.started_unix_s)}`];
  const name = report.label || report.job_name;
  return masthead([runName(report), name && html("span", {}, ` ${name}`)],
    html("p", {id: "facts"}, stateOf(report), facts.filter(Boolean).join(" · ")));
}

// A finding's text ends with its advice. The first one's evidence is often the verdict itself.
function findingOf({kind, cause, text, advice, cost_s}, verdict) {
  const evidence = advice && text.endsWith(advice) ? text.slice(0, -advice.length) : text;
  return html("li", {},
    html("div", {}, html("b", {}, capitalised(cause || kind)), known(cost_s) &&
         html("span", {}, `costs ${seconds(cost_s)}`)),
    html("p", {}, evidence.trim() !== verdict && evidence,
         evidence !== text && html("span", {class: "advice"}, advice)));
}

const tile = (name, value, detail) =>
  html("div", {class: "tile"}, html("span", {}, name), html("b", {}, value),
       html("small", {}, detail));

const tilesOf = summary => html("div", {id: "tiles"},
  tile("Wall time", seconds(summary.wall_s),
       known(summary.startup_s) && `after ${seconds(summary.startup_s)} of start-up`),
  tile("In MPI", percent(summary.mpi_pct),
       known(summary.mpi_s) && `${seconds(summary.mpi_s)} of the mean rank`),
  tile("Load balance", ratio(summary.load_balance), known(summary.slowest_rank) &&
       `slowest: rank ${summary.slowest_rank} on ${summary.slowest_node}`),
  tile("Throughput", rate(summary.sent_bytes_per_s),
       `over ${summary.interconnect || "an unknown network"}`),
  tile("Cost of collecting", percent(summary.overhead_pct), "estimated"));

const splitOf = summary => section("split", "Where the time goes", "Of the mean rank.",
  splitBar(summary, timeOf(summary)), splitKey(summary),
  summary.wait_reason && remark(summary.wait_reason),
  known(summary.serial_s) && remark(
    `OpenMP: ${seconds(summary.serial_s)} of the compute time is serial, and the mean thread ` +
    `idles for ${seconds(summary.openmp_imbalance_s)} inside parallel regions.`));

const efficiencyOf = summary => section("efficiency", "Efficiency", "From 0 to 1; 1 is ideal.",
  meter("Parallel", summary.parallel_efficiency, "load balance × communication"),
  meter("Load balance", summary.load_balance, "mean compute over the slowest rank's"),
  meter("Communication", summary.communication_efficiency, "slowest compute over wall time"),
  meter("Balance over time", summary.load_balance_over_time, "lower if the slowest rank changes"));

const breakdownNotes = ({breakdown_ranks, coverage}) =>
  known(breakdown_ranks) && breakdown_ranks < coverage.ranks_selected ?
    [`Call sites, sizes and communicators are known for only ${count(breakdown_ranks)} of ` +
     `${counted(coverage.ranks_selected, "rank")}.`] : [];

export function reportPage(report) {
  const {summary, findings} = report;
  return {title: runName(report), heading: headingOfRun(report), parts: [
    html("section", {id: "verdict"}, html("p", {class: "verdict"}, summary.verdict),
         findings.length > 0 &&
           html("ol", {id: "findings"}, findings.map(each => findingOf(each, summary.verdict)))),
    notes([...report.notes, ...breakdownNotes(report)]),
    tablesOf(report, key => key === "hang.groups"),
    tilesOf(summary),
    abreast(splitOf(summary), efficiencyOf(summary)),
    ...flameSections(report),
    report.trace_timeline && traceSection(report.trace_timeline),
    section("heatmap", "Ranks over time",
            "A rank that the others wait for is a bright row. The colours span this run's range.",
            heatmap(report.heatmap, WIDE, summary.slowest_rank)),
    section("throughput", "Throughput over time",
            "Of all nodes together. Ports count all of a node's traffic, not only this run's.",
            throughput(report, WIDE)),
    abreast(
      section("node-throughput", "Throughput by node", "What each node sent, over time.",
              nodeThroughput(report.node_throughput)),
      section("matrix", "Communication matrix", "Point-to-point messages; no collectives.",
              matrix(report))),
    tablesOf(report, key => key !== "hang.groups"),
  ]};
}
