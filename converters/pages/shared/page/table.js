// A table that sorts, filters and shows its rows a page at a time.
/* global h, note, plural, currentRoute, remember */
/* exported table, meter, matchesAll */
"use strict";

const COLLATOR = new Intl.Collator("en", {numeric: true});

function matchesAll(text, query) {
  const lower = text.toLowerCase();
  return query.toLowerCase().split(/\s+/).every((word) => lower.includes(word));
}

function compareValues(a, b, descending) {
  if (a === null || b === null) {
    return Number(a === null) - Number(b === null);
  }
  const order = typeof a === "string" ? COLLATOR.compare(a, b) : a - b;
  return descending ? -order : order;
}

function meter(fraction, text) {
  return h("span", {class: "meter"},
    h("span", {class: "track"}, h("span", {style: `width:${100 * Math.min(1, fraction || 0)}%`})), text);
}

// A column has a title, value(row) to sort by, and optionally cell(row), numeric and wide. One without a
// value does not sort. sort is a column's title, after a minus sign for descending order. With
// searchText(row) the table has a filter box.
function table({id, columns, rows, sort, searchText, pageRows = 50}) {
  const {parameters} = currentRoute();
  let order = parameters.get(`${id}.sort`) || sort;
  let query = parameters.get(`${id}.filter`) || "";
  let limit = pageRows;
  const body = h("tbody");
  const footer = h("div", {class: "table-footer"});
  const classOf = (column) => column.numeric ? "number" : column.wide && "wide";

  function sortBy(column) {
    const first = column.numeric ? `-${column.title}` : column.title;
    const second = column.numeric ? column.title : `-${column.title}`;
    order = order === first ? second : first;
    remember(`${id}.sort`, order);
    draw();
  }

  const headings = columns.map((column) => h("th", {scope: "col", class: classOf(column), title: column.hint},
    column.value ? h("button", {type: "button", click: () => sortBy(column)}, column.title) : column.title));

  function showAll() {
    limit = Infinity;
    draw();
  }

  function draw() {
    const descending = order.startsWith("-");
    const sorted = columns.find((column) => column.value && column.title === order.slice(Number(descending)));
    const kept = rows.filter((row) => !searchText || matchesAll(searchText(row), query));
    if (sorted) {
      kept.sort((a, b) => compareValues(sorted.value(a), sorted.value(b), descending));
    }
    const direction = descending ? "descending" : "ascending";
    headings.forEach((cell, i) => cell.setAttribute("aria-sort", columns[i] === sorted ? direction : "none"));
    body.replaceChildren(...kept.slice(0, limit).map((row) => h("tr", null,
      columns.map((column) => h("td", {class: classOf(column), "data-title": column.title},
        (column.cell || column.value)(row))))));
    footer.replaceChildren();
    if (kept.length > limit) {
      footer.append(h("button", {type: "button", click: showAll}, `Show all ${plural(kept.length, "row")}`));
    } else if (query && !kept.length) {
      footer.append(note(`Nothing matches \u201c${query}\u201d.`));
    }
  }

  function filter(event) {
    query = event.target.value;
    remember(`${id}.filter`, query);
    draw();
  }

  draw();
  const box = {type: "search", class: "filter", placeholder: "Filter", "aria-label": `Filter ${id}`};
  return [
    searchText ? h("input", {...box, value: query, input: filter}) : null,
    h("div", {class: "scroll"},
      h("table", {class: "rows"}, h("thead", null, h("tr", null, headings)), body)),
    footer,
  ];
}
