// tables.js - the tables of a report, from the descriptions that aggctl puts in its `tables`.
import {html, remark, section} from "./dom.js";
import {column, table} from "./table.js";
import {known, seconds, showIn} from "./units.js";

const fileName = path => path.slice(path.lastIndexOf("/") + 1);

function placeOf(site) {
  if (known(site.file) && known(site.line))
    return [site, ...site.inlined_into || []].filter(frame => frame.file && frame.line)
      .map(frame => `${fileName(frame.file)}:${frame.line}`).join(" < ");
  return site.module ? `${fileName(site.module)}+0x${site.offset.toString(16)}` : null;
}

export const lineOf = row => known(row.line) ? `${fileName(row.file)}:${row.line}` : null;

// The cells that are worked out from a row.
const CELLS = {
  "=place": placeOf,
  "=caller_or_routine": row => row.routine ? `via ${row.routine}` : row.caller,
  "=module": row => row.module && fileName(row.module),
  "=line": lineOf,
  "=slowest_extra_s": row => row.slowest_extra_s > 0 ? row.slowest_extra_s : null,
  "=communicator": row => row.name || row.id || "(other)",
  "=innermost": path => path.innermost,
  "=tag": group => known(group.tag) ? String(group.tag) : group.tag_is_any ? "any" : null,
  "=call": group => group.function || group.where,
  "=call_communicator": group => group.communicator || group.communicator_id,
  "=awaited": group =>
    [group.waits_for, group.waits_for_more ? "others" : group.waits_for_any && "any"]
      .filter(Boolean).join(", ") || null,
};

const withRank = key => (value, row) =>
  [seconds(value), known(row[key]) && html("small", {}, ` rank ${row[key]}`)];

const columnOf = ({key, heading, unit}, barredKey) => column(heading, CELLS[key] || key,
  unit === "rankSeconds" ? withRank(key.replace(/_s$/, "_rank")) : showIn(unit), key === barredKey);

const valueAt = (report, path) => path.split(".").reduce((at, key) => at && at[key], report);

function tableOf(report, {key, title, about, barredKey, notesKey, columns}) {
  const rows = valueAt(report, key) || [];
  return rows.length > 0 && section(key.split(".")[0], title, about,
    table(columns.map(each => columnOf(each, barredKey)), rows, valueAt(report, `${key}_left_out`)),
    (report[notesKey] || []).map(note => remark(note)));
}

// Of those whose key is wanted.
export const tablesOf = (report, isWanted) =>
  report.tables.filter(({key}) => isWanted(key)).map(each => tableOf(report, each));
