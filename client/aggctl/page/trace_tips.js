// trace_tips.js - what the tip says of an entry of the timeline.
import {CALL_PARTS, LIFECYCLE_PART, partOf, unfolded} from "./trace_calls.js";
import {rowName} from "./trace_paint.js";
import {bytes, count, counted, seconds} from "./units.js";

const MESSAGES_LISTED = 4;
const NO_RANK = {"-2": "any", "-3": "nobody"};
const PEER_ROLES = {send: "to", put: "to", receive: "from", probe: "from", get: "from",
                    collective: "root"};

export const lasting = ns => seconds(ns / 1e9);

// With as many digits as tell it from a time `length` later.
export const instant = (ns, length) =>
  `${(ns / 1e9).toFixed(Math.max(0, Math.min(9, 11 - Math.floor(Math.log10(length || 1)))))} s`;

function messageLine(trace, entry, i) {
  const {from, to, fromRow, toRow, tag, bytes: sizes} = trace.messages, sends = from[i] === entry;
  const took = lasting(trace.ends[to[i]] - trace.starts[from[i]]);
  return [`${sends ? "to" : "from"} rank ${trace.rows[(sends ? toRow : fromRow)[i]].rank}`,
          `${bytes(sizes[i])}, tag ${unfolded(tag[i])}, ${took} on its way`];
}

function operationLines(trace, entry, messages) {
  const {operation, members} = trace.kinds[trace.kind[entry]], number = trace.number[entry];
  if (operation === "sum")
    return [];
  if (operation === "polls" || operation === "gap")
    return [number > 0 && [operation === "gap" ? "events missing" : "failed polls", count(number)]];
  const peer = unfolded(trace.peer[entry]), tag = unfolded(trace.tag[entry]);
  const listed = messages.slice(0, MESSAGES_LISTED).map(i => messageLine(trace, entry, i));
  if (number === 1 && listed.length > 0)
    return listed;
  const rank = peer >= 0 ? `rank ${peer}` : operation !== "collective" && NO_RANK[peer];
  return [
    rank && [PEER_ROLES[operation] || "peer", rank], tag >= 0 && ["tag", tag],
    members > 0 && ["among", counted(members, "rank")], number > 1 && ["operations", count(number)],
    (trace.size[entry] > 0 || tag >= 0) && ["bytes", bytes(trace.size[entry])], ...listed,
    messages.length > listed.length && ["more messages", count(messages.length - listed.length)]];
}

export function describeEntry(trace, {row, entry, messages}) {
  const {title, place, caller, outcome} = trace.kinds[trace.kind[entry]];
  const length = trace.ends[entry] - trace.starts[entry], cause = unfolded(trace.cause[entry]);
  const parts = CALL_PARTS.map(([name], part) => {
    const time = partOf(trace, entry, part);
    return time > 0 && !(part >= LIFECYCLE_PART && title) && [name.toLowerCase(), lasting(time)];
  });
  return [
    title ? `${title}${outcome ? ` (${outcome})` : ""}` :
      `${counted(trace.number[entry], "call")}, summed`,
    [rowName(trace.rows[row]), trace.rows[row].node], place && ["at", place],
    caller && ["in", caller], ["began", instant(trace.starts[entry], length)],
    ["took", lasting(length)], parts[0], cause >= 0 && ["caused by", `rank ${cause}`],
    ...parts.slice(1), ...operationLines(trace, entry, messages)];
}
