// units.js - figures as people read them, rounded as in the text reports.

export const UNKNOWN = "–";

export const known = value => value !== null && value !== undefined;

const ifKnown = show => value => known(value) ? show(value) : UNKNOWN;

// Three significant digits, in the largest of the names that fits.
function scaled(value, names) {
  let step = 0;
  for (; value >= 999.5 && step + 1 < names.length; step++)
    value /= 1000;
  const decimals = step === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${names[step]}`;
}

function duration(value) {
  if (!(value > 0))
    return "0 s";
  if (value < 119.5)
    return scaled(value * 1e9, ["ns", "µs", "ms", "s"]);
  const [total, parts, large, small] =
    value < 3599.5 ? [Math.round(value), 60, "m", "s"] :
    value < 47.5 * 3600 ? [Math.round(value / 60), 60, "h", "m"] :
    [Math.round(value / 3600), 24, "d", "h"];
  return `${Math.floor(total / parts)}${large} ${String(total % parts).padStart(2, "0")}${small}`;
}

export const SIZE_NAMES = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
const grouped = new Intl.NumberFormat("en-US");

export const plain = ifKnown(String);
export const seconds = ifKnown(duration);
export const bytes = ifKnown(value => scaled(value, SIZE_NAMES));
export const rate = ifKnown(value => `${bytes(value)}/s`);
export const count = ifKnown(value => grouped.format(value));
export const percent = ifKnown(value => `${value.toFixed(1)}%`);
export const ratio = ifKnown(value => value.toFixed(2));
export const date = ifKnown(
  value => `${new Date(value * 1000).toISOString().slice(0, 16).replace("T", " ")} UTC`);

// For powers of two, which decimal units would hide.
const binary = ifKnown(value => {
  const step = Math.floor(Math.log2(Math.max(value, 1)) / 10);
  return `${value / 1024 ** step} ${SIZE_NAMES[step].replace(/^(.)B/, "$1iB").replace("k", "K")}`;
});

const yesNo = ifKnown(value => value ? "yes" : "no");

// By the name that aggctl's views/html_tables.c gives the unit.
export const showIn = unit =>
  ({count, seconds, bytes, binary, rate, percent, ratio, date, yesNo})[unit] || plain;

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const span = (first, last) => first === last ? `${first}` : `${first}–${last}`;

export const ranksFrom = (first, last) => `rank${first === last ? "" : "s"} ${span(first, last)}`;

// The usual rounding would blur a short interval late in a run.
export function during({start_s, end_s}) {
  const grain_s = end_s < 99.95 ? 0 : end_s < 3599.5 ? 1 : end_s < 47.5 * 3600 ? 60 : 3600;
  const show = end_s - start_s < grain_s ? value => `${value.toFixed(1)} s` : seconds;
  return `${show(start_s)} to ${show(end_s)}`;
}

export const capitalised = text => text.charAt(0).toUpperCase() + text.slice(1);
