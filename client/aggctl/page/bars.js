// bars.js - the split of a rank's time as a stacked bar, and figures from 0 to 1 as meters.
import {html} from "./dom.js";
import {hideTip, showTip} from "./probe.js";
import {known, percent, ratio, seconds} from "./units.js";

const PARTS = [["compute_s", "Compute"], ["transfer_s", "Transfer"], ["wait_s", "Wait"],
               ["file_s", "File I/O"], ["unclassified_s", "Unclassified MPI"], ["mpi_s", "MPI"]];

// MPI time is one part only where it could not be split.
const partsOf = times =>
  PARTS.filter(([key]) => known(times[key]) && !(key === "mpi_s" && known(times.wait_s)) &&
                          !(key === "file_s" && times[key] === 0));

export const timeOf = times => partsOf(times).reduce((sum, [key]) => sum + times[key], 0);

export function sized(element, share) {
  element.style.width = `${100 * Math.max(0, Math.min(1, share))}%`;
  return element;
}

function segment(times, [key, name], full_s) {
  const share = 100 * times[key] / timeOf(times);
  const element = html("div", {class: `part ${key}`, tabindex: 0, role: "img",
                               "aria-label": `${name} ${seconds(times[key])}`},
                       times[key] / full_s > 0.14 && seconds(times[key]));
  const show = () =>
    showTip(element, [name, ["mean rank", seconds(times[key])], ["share", percent(share)]]);
  element.addEventListener("pointerenter", show);
  element.addEventListener("focus", show);
  element.addEventListener("pointerleave", hideTip);
  element.addEventListener("blur", hideTip);
  return sized(element, times[key] / full_s);
}

// `full_s` is the time that fills the width.
export const splitBar = (times, full_s) => html("div", {class: "split"},
  timeOf(times) > 0 ?
    partsOf(times).filter(([key]) => times[key] > 0).map(part => segment(times, part, full_s)) :
    html("span", {class: "remark"}, "not measured"));

// Of several bars it names the parts; of one it also gives their values.
export function splitKey(...all) {
  const [times] = all, total_s = timeOf(times);
  const parts = PARTS.filter(part => all.some(each => partsOf(each).includes(part)));
  return html("ul", {class: all.length > 1 ? "legend" : "legend listed"}, parts.map(([key, name]) =>
    html("li", {}, html("i", {class: key}), html("span", {}, name), all.length === 1 &&
         [html("b", {}, seconds(times[key])),
          html("em", {}, percent(total_s > 0 ? 100 * times[key] / total_s : null))])));
}

export const meter = (name, value, meaning) => html("div", {class: "meter"},
  html("div", {}, name, html("small", {}, meaning)),
  known(value) ? html("div", {class: "track"}, sized(html("div", {}), value)) :
    html("small", {}, "not measured"),
  html("b", {}, ratio(value)));
