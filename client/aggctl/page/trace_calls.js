// trace_calls.js - a trace's calls and messages, as aggctl's trace/timeline/packing.c gives them.
// An entry is a call, a run of failed polls, a gap, or a sum of short calls. Times are nanoseconds.
/* global DecompressionStream */

// In the order of enum entry_part, with the colour of each.
export const CALL_PARTS = [
  ["Wait", "--orange"], ["Transfer", "--ice"], ["File I/O", "--purple"], ["Unclassified", "--grey"],
  ["Start-up and end", "--soft"], ["Gap in the trace", "--faint"]];
export const TRANSFER_PART = 1, LIFECYCLE_PART = 4, GAP_PART = 5;
export const PART_COUNT = CALL_PARTS.length;

async function inflated(base64) {
  const text = atob(base64), deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++)
    deflated[i] = text.charCodeAt(i);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// Gives a function that reads the next column.
function columnReader(octets) {
  let position = 0;
  return (Type, length) => {
    const values = new Type(length);
    let at = position;
    for (let i = 0; i < length; i++) {
      let value = 0, weight = 1, octet;
      for (; (octet = octets[at++]) >= 128; weight *= 128)
        value += (octet - 128) * weight;
      values[i] = value + octet * weight;
    }
    position = at;
    return values;
  };
}

export const unfolded = value => value % 2 ? -(value + 1) / 2 : value / 2;

// For each entry and part, the part's time in all entries before it.
function readSums(read, starts, ends) {
  const length = starts.length, sums = new Float64Array((length + 1) * PART_COUNT);
  const amount = (values, i) => values[i] === 1 ? ends[i] - starts[i] : Math.max(0, values[i] - 1);
  const transfer = read(Float64Array, length);
  for (let i = 0; i < length; i++)
    transfer[i] = ends[i] - starts[i] - amount(transfer, i);
  for (let part = 0; part < PART_COUNT; part++) {
    const values = read(Float64Array, length);
    for (let i = 0, sum = 0; i < length; i++) {
      const time = amount(values, i);
      transfer[i] -= time;
      sums[(i + 1) * PART_COUNT + part] = sum += time;
    }
  }
  for (let i = 0, sum = 0; i < length; i++)
    sums[(i + 1) * PART_COUNT + TRANSFER_PART] = sum += transfer[i];
  return sums;
}

// Each has the entries at its two ends, and they ascend by the first.
function readMessages(read, length, rows) {
  const [from, toRow, to, tag] = [0, 1, 2, 3].map(() => read(Uint32Array, length));
  const fromRow = new Uint32Array(length), last = rows.map(row => row.first);
  for (let i = 0, entry = 0, row = 0; i < length; i++) {
    from[i] = entry += from[i];
    while (entry >= rows[row].end)
      row++;
    fromRow[i] = row;
    to[i] = last[toRow[i]] += unfolded(to[i]);
  }
  return {length, from, fromRow, to, toRow, tag, bytes: read(Float64Array, length)};
}

export async function unpackTrace(timeline) {
  const read = columnReader(await inflated(timeline.packed));
  let length = 0;
  const rows = timeline.rows.map(([rank, thread, node, entries]) =>
    ({rank, thread, node, first: length, end: length += entries}));
  const starts = read(Float64Array, length), ends = read(Float64Array, length);
  for (const {first, end} of rows)
    for (let i = first, time = 0; i < end; i++) {
      starts[i] = time += starts[i];
      ends[i] = time += ends[i];
    }
  const [kind, number, peer, tag] = [0, 1, 2, 3].map(() => read(Uint32Array, length));
  const size = read(Float64Array, length), cause = read(Uint32Array, length);
  const sums = readSums(read, starts, ends);
  return {
    rows, starts, ends, kind, number, peer, tag, size, cause, sums, kinds: timeline.kinds,
    // The parts of these are spread over their time. Those of a call are drawn one after another.
    isSpread: timeline.kinds.map(({operation}) => operation === "sum" || operation === "polls"),
    messages: readMessages(read, timeline.arrows, rows),
  };
}

export const partOf = ({sums}, entry, part) =>
  sums[(entry + 1) * PART_COUNT + part] - sums[entry * PART_COUNT + part];

// The first entry from `low` up to `high` that ends after `time`, or `high`. It is quick if near.
export function entryAfter(ends, low, high, time) {
  for (let step = 1; low + step <= high; low += step, step *= 2)
    if (ends[low + step - 1] > time) {
      high = low + step - 1;
      break;
    }
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (ends[middle] > time)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

// From the first call to the last: the gaps around a window of a long run would dwarf it.
export function extentOf({rows, starts, ends, kind, kinds}) {
  const isGap = entry => kinds[kind[entry]].operation === "gap";
  let from = Infinity, until = 0;
  for (const row of rows) {
    let first = row.first, last = row.end - 1;
    while (first < last && isGap(first))
      first++;
    while (first < last && isGap(last))
      last--;
    if (!isGap(first))
      [from, until] = [Math.min(from, starts[first]), Math.max(until, ends[last])];
  }
  return from < until ? [from, until] : [0, Math.max(1, ...rows.map(row => ends[row.end - 1]))];
}

export function messagesOf({messages}, entry) {
  const found = [];
  for (let i = 0; i < messages.length; i++)
    if (messages.from[i] === entry || messages.to[i] === entry)
      found.push(i);
  return found;
}
