// flame.js - the mean rank's time by call path, with the outermost functions on top.
import {sized} from "./bars.js";
import {html, section} from "./dom.js";
import {hideTip, showTip} from "./probe.js";
import {known, percent, seconds} from "./units.js";

const NARROWEST_SHARE = 0.002;

const frameOf = name => ({name, time_s: 0, wait_s: 0, callees: new Map()});

function addStack(root, names, time_s, wait_s, kind) {
  let frame = root;
  for (const name of names) {
    frame = frame.callees.get(name) || frame.callees.set(name, frameOf(name)).get(name);
    frame.time_s += time_s;
    frame.wait_s += wait_s;
  }
  frame.kind = kind;
  root.time_s += time_s;
  root.wait_s += wait_s;
}

function treeOf({paths, summary, coverage}) {
  const root = frameOf("all"), ranks = coverage.ranks_selected;
  let listed_s = 0;
  for (const path of paths) {
    const names = [...(path.is_cut ? ["(cut)"] : []), ...[...path.frames].reverse(), path.function];
    addStack(root, names, path.time_s / ranks, known(path.wait_s) ? path.wait_s / ranks : NaN,
             "mpi_s");
    listed_s += path.time_s / ranks;
  }
  if (summary.mpi_s > listed_s)
    addStack(root, ["(other paths)"], summary.mpi_s - listed_s, 0, "unclassified_s");
  addStack(root, ["(outside MPI)"], summary.compute_s, 0, "compute_s");
  return root;
}

// `zoom` redraws from a frame. The one on top leads back to the root.
function drawFrame(frame, top, root, zoom) {
  const button = html("button", {type: "button", class: frame.kind || "caller"}, frame.name);
  const show = () => showTip(button, [frame.name, ["mean rank", seconds(frame.time_s)],
    ["of all", percent(100 * frame.time_s / root.time_s)],
    frame.wait_s > 0 && ["waiting", seconds(frame.wait_s)]]);
  button.addEventListener("pointerenter", show);
  button.addEventListener("focus", show);
  button.addEventListener("pointerleave", hideTip);
  button.addEventListener("blur", hideTip);
  button.addEventListener("click", () => zoom(frame === top ? root : frame));
  const callees = [...frame.callees.values()].sort((a, b) => b.time_s - a.time_s)
    .filter(callee => callee.time_s > NARROWEST_SHARE * top.time_s)
    .map(callee => sized(drawFrame(callee, top, root, zoom), callee.time_s / frame.time_s));
  return html("div", {}, button, html("div", {class: "callees"}, callees));
}

export function flameSection(report) {
  if (!(report.path_ranks > 0 && report.paths.length > 0))
    return false;
  const root = treeOf(report), stage = html("div", {class: "flame"});
  function zoom(top) {
    hideTip();
    stage.replaceChildren(drawFrame(top, top, root, zoom));
  }
  zoom(root);
  return section("flame", "Time by call path",
    "Each function is above those that it calls. Click one to widen it, and again to go back.",
    stage);
}
