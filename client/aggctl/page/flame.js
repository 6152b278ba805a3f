// flame.js - time by call path, with the outermost functions on top.
import {sized} from "./bars.js";
import {html, section} from "./dom.js";
import {hideTip, showTip} from "./probe.js";
import {percent, seconds} from "./units.js";

const NARROWEST_SHARE = 0.002;
const TELLING_SHARE = 0.05; // of the mean rank's compute; less may be the noise of sampling

const sumOf = (frames, key) => frames.reduce((sum, frame) => sum + frame[key], 0);

// A function that is sampled in its own code is compute, whatever else it calls.
function frameOf(name, {time_s = 0, wait_s = 0, extra_s = 0, is_mpi, callees = {}}) {
  const frames = Object.entries(callees).map(([name, node]) => frameOf(name, node));
  const own_s = time_s - sumOf(frames, "time_s");
  const kind = is_mpi ? "mpi_s" : own_s > 1e-4 * time_s ? "compute_s" : "caller";
  return {name, time_s, wait_s, extra_s, kind, callees: frames,
          mpi_s: is_mpi ? time_s : sumOf(frames, "mpi_s")};
}

function treeOf({flame, summary, stack_ranks}) {
  const root = frameOf("all", flame);
  const rests = [
    ["(other paths)", summary.mpi_s - root.mpi_s, "unclassified_s"],
    [stack_ranks ? "(other compute)" : "(outside MPI)",
     summary.compute_s - (root.time_s - root.mpi_s), stack_ranks ? "unclassified_s" : "compute_s"]];
  for (const [name, time_s, kind] of rests.filter(([, time_s]) => time_s > 0)) {
    root.callees.push({name, time_s, extra_s: 0, kind, callees: []});
    root.time_s += time_s;
  }
  return root;
}

// `graph` has the root, the key of the widths, and their label. The frame on top leads back.
function drawFrame(frame, top, graph) {
  const {root, key} = graph;
  const button = html("button", {type: "button", class: frame.kind}, frame.name);
  const show = () => showTip(button, [frame.name, [graph.label, seconds(frame[key])],
    ["of all", percent(100 * frame[key] / root[key])],
    key === "time_s" && frame.wait_s > 0 && ["waiting", seconds(frame.wait_s)]]);
  button.addEventListener("pointerenter", show);
  button.addEventListener("focus", show);
  button.addEventListener("pointerleave", hideTip);
  button.addEventListener("blur", hideTip);
  button.addEventListener("click", () => zoom(graph, frame === top ? root : frame));
  const shown = frame.callees.filter(callee => callee[key] > NARROWEST_SHARE * top[key])
    .sort((a, b) => b[key] - a[key]);
  const whole = Math.max(frame[key], sumOf(shown, key)); // a difference may have negative parts
  return html("div", {}, button, html("div", {class: "callees"},
    shown.map(callee => sized(drawFrame(callee, top, graph), callee[key] / whole))));
}

function zoom(graph, top) {
  hideTip();
  graph.stage.replaceChildren(drawFrame(top, top, graph));
  return graph.stage;
}

const draw = (root, key, label) =>
  zoom({root, key, label, stage: html("div", {class: "flame"})}, root);

export function flameSections(report) {
  if (!(report.path_ranks > 0 && report.flame.time_s > 0))
    return [];
  const root = treeOf(report), slowest = report.stack_slowest_rank;
  return [
    section("flame", "Time by call path",
      "Each function is above those that it calls. Click one to widen it, and again to go back.",
      draw(root, "time_s", "mean rank")),
    root.extra_s > TELLING_SHARE * report.summary.compute_s &&
      section("flame-difference", `What rank ${slowest} computes more of`,
        "The slowest sampled rank's time, less the mean of its program's others.",
        draw(root, "extra_s", `more on rank ${slowest}`))];
}
