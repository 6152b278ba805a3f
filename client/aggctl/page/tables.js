// tables.js - the tables of a report. A view with rows needs one entry in TABLES, and `.in_page`
// in aggregatord/analysis/views/report.c.
import {html, remark, section} from "./dom.js";
import {column, table} from "./table.js";
import {binary, bytes, count, known, percent, rate, ratio, seconds} from "./units.js";

const fileName = path => path.slice(path.lastIndexOf("/") + 1);

function placeOf(site) {
  if (known(site.file) && known(site.line))
    return [site, ...site.inlined_into || []].filter(frame => frame.file && frame.line)
      .map(frame => `${fileName(frame.file)}:${frame.line}`).join(" < ");
  return site.module ? `${fileName(site.module)}+0x${site.offset.toString(16)}` : null;
}

const awaitedOf = group =>
  [group.waits_for, group.waits_for_more ? "others" : group.waits_for_any && "any"]
    .filter(Boolean).join(", ") || null;

const withRank = key => (value, row) =>
  [seconds(value), known(row[key]) && html("small", {}, ` rank ${row[key]}`)];

const TIME = [column("Calls", "calls", count), column("Time of all ranks", "time_s", seconds, true),
              column("Of MPI", "mpi_time_pct", percent)];
const LONGEST = column("Longest in one rank", "max_s", withRank("max_rank"));
const MOVED = column("Sent + received", "bytes", bytes);
const GROUP = [
  column("Ranks", "ranks", count), column("Compute", "compute_s", seconds, true),
  column("MPI", "mpi_s", seconds), column("Wait", "wait_s", seconds),
  column("In MPI", "mpi_pct", percent), column("Balance", "load_balance", ratio),
  column("Slowest", "compute_max_s", withRank("compute_max_rank")),
  column("Sent", "sent_bytes", bytes), column("Throughput", "sent_bytes_per_s", rate)];

// The key of the rows in the report, a title, a remark, the columns, and the key of any notes.
const TABLES = [
  ["functions", "Functions", "Sums over ranks.", [
    column("Function", "name"), ...TIME, column("Wait", "wait_s", seconds),
    column("Transfer", "transfer_s", seconds), LONGEST, column("Sent", "sent_bytes", bytes),
    column("Received", "received_bytes", bytes)]],
  ["sites", "Call sites", "Sums over ranks. Lines need a build with -g.", [
    column("Function", "function"), column("Caller", "caller"), column("Place", placeOf),
    ...TIME, LONGEST, MOVED]],
  ["hotspots", "Hotspots", "Sums over the threads of the sampled ranks.", [
    column("Function", "function"), column("Module", row => row.module && fileName(row.module)),
    column("Hottest line", row => known(row.line) ? `${fileName(row.file)}:${row.line}` : null),
    column("Time", "time_s", seconds, true), column("Share", "time_pct", percent),
    column("Least in one rank", "min_s", withRank("min_rank")), LONGEST,
    column("More on the slowest", row => row.slowest_extra_s > 0 ? row.slowest_extra_s : null,
           seconds)], "hotspot_notes"],
  ["programs", "Programs", "Times are means over ranks.", [column("Program", "program"), ...GROUP]],
  ["late_ranks", "Late ranks", "Those that the others waited for most.", [
    column("Rank", "rank"), column("Node", "node"), column("Program", "program"),
    column("Others waited", "caused_wait_s", seconds, true),
    column("Of all waiting", "wait_pct", percent), column("Came last in", "last_pct", percent)]],
  ["nodes", "Nodes", "Times are means over ranks; bytes are MPI's payload.", [
    column("Node", "node"), ...GROUP]],
  ["interconnects", "Interconnects", "Ports count all of a node's traffic, not only this run's.", [
    column("Kind", "kind"), column("Sent", "tx_bytes", bytes, true),
    column("Received", "rx_bytes", bytes), column("Mean", "tx_bytes_per_s", rate),
    column("Peak", "peak_tx_bytes_per_s", rate), column("Utilisation", "utilization", ratio),
    column("Errors", "errors", count)]],
  ["regions", "Regions", "Times are means over the ranks that entered.", [
    column("Region", "region"), column("Entries", "entries", count), ...GROUP]],
  ["sizes", "Message sizes", "Sums over ranks.", [
    column("Function", "function"), column("From", "from_bytes", binary),
    column("Under", "under_bytes", binary), ...TIME, MOVED]],
  ["communicators", "Communicators", "Sums over ranks.", [
    column("Communicator", row => row.name || row.id || "(other)"), column("Size", "size", count),
    ...TIME, LONGEST, MOVED]],
];

export const tablesOf = report => TABLES.filter(([key]) => (report[key] || []).length > 0).map(
  ([key, title, about, columns, notes]) =>
    section(key, title, about, table(columns, report[key], report[`${key}_left_out`]),
            (report[notes] || []).map(note => remark(note))));

export const hangTable = hang => section("hang", "Where the ranks are", null, table([
  column("Odd one out", group => group.odd ? "yes" : "no"), column("Ranks", "ranks", count),
  column("Which", "rank_list"), column("In", group => group.function || group.where),
  column("Caller", "caller"), column("Place", placeOf), column("For at least", "min_s", seconds),
  column("Waits for", awaitedOf),
  column("Communicator", group => group.communicator || group.communicator_id),
], hang.groups, hang.groups_left_out));
