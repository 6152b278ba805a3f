// table.js - a table that sorts by any column. Unknown values sort last in both directions.
import {sized} from "./bars.js";
import {html, remark} from "./dom.js";
import {count, counted, known, plain} from "./units.js";

const FIRST_ROWS = 12;
const FIRST_LEADS = 3, LEAST_LEAD_PCT = 1;
const collator = new Intl.Collator("en", {numeric: true});

// `field` is a row's key, or a function of the row. `show(value, row)` gives a cell's content.
// With `bar`, each cell is underlined in proportion to the column's largest.
export const column = (heading, field, show = plain, bar = false) =>
  ({heading, value: typeof field === "function" ? field : row => row[field], show, bar});

function orderOf({value}, sign) {
  return (left, right) => {
    const a = value(left), b = value(right);
    if (!known(a) || !known(b))
      return known(b) - known(a);
    return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
  };
}

// Only the columns that some row has a value for.
function measure(columns, rows) {
  return columns.map(each => {
    const values = rows.map(each.value).filter(known);
    return {...each, values, most: Math.max(...values),
            kind: typeof values[0] === "number" ? "number" : "words"};
  }).filter(each => each.values.length > 0);
}

function cellOf(row, {value, show, bar, most, kind}) {
  return html("td", {class: kind}, show(value(row), row),
    bar && most > 0 && known(value(row)) && sized(html("div", {class: "bar"}), value(row) / most));
}

// As in views/lead_rows.c: a site's leads stand above it, and in a cut table only the notable ones.
function withLeads(row, isCut) {
  const leads = (row.leads || []).filter(
    (lead, i) => !isCut || i < FIRST_LEADS || lead.mpi_time_pct >= LEAST_LEAD_PCT);
  return leads.length === 0 ? [row] : [
    ...leads.map(lead => ({...lead, caller: lead.caller || "(other)", function: row.function})),
    {...row, function: "\u2003all through"}];
}

export function table(allColumns, rows, leftOut = 0) {
  const all = rows.flatMap(row => withLeads(row, false));
  const columns = measure(allColumns, all), body = html("tbody", {});
  const more = html("button", {type: "button", class: "more"}, `Show all ${count(all.length)}`);
  let sorted = rows, isCut = all.length > FIRST_ROWS + 3;

  function fillBody() {
    const shown = (isCut ? sorted.slice(0, FIRST_ROWS) : sorted).flatMap(
      row => withLeads(row, isCut));
    body.replaceChildren(
      ...shown.map(row => html("tr", {}, columns.map(each => cellOf(row, each)))));
    more.hidden = shown.length === all.length;
  }
  function sortBy(each, heading) {
    const before = heading.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : each.kind === "words";
    for (const other of heading.parentNode.children)
      other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    sorted = rows.slice().sort(orderOf(each, ascending ? 1 : -1));
    fillBody();
  }
  function headingOf(each) {
    const button = html("button", {type: "button"}, each.heading);
    const heading = html("th", {scope: "col", class: each.kind}, button);
    button.addEventListener("click", () => sortBy(each, heading));
    return heading;
  }

  more.addEventListener("click", () => {
    isCut = false;
    fillBody();
  });
  fillBody();
  return [html("div", {class: "scroller"},
               html("table", {}, html("thead", {}, html("tr", {}, columns.map(headingOf))), body)),
          more,
          leftOut > 0 && remark(`This page leaves out ${counted(leftOut, "further row")}.`)];
}
