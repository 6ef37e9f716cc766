// A kernel's page: trend, changes, distribution, shapes, launching lines and compile facts.
/* global h, section, note, table, meter, trendChart, histogram, changeTable, changeMarks, launchingLine,
   timeChart, timeUnit, figureAt, byRun, meanTime, ABSENT, duration, amount, percent, day, plural,
   shortCommit, runLabel */
/* exported kernelView */
"use strict";

const FACT_COLUMNS = 6;

function kernelTiles(workload, kernel) {
  const tile = (label, text) => h("div", {class: "card"}, h("dt", null, label), h("dd", null, text));
  return h("dl", {class: "tiles"},
    tile(`GPU time ${timeUnit(workload)}`, duration(figureAt(kernel, "time", kernel.newest))),
    tile(`Launches ${timeUnit(workload)}`, amount(figureAt(kernel, "count", kernel.newest))),
    tile("Median", duration(kernel.p50)),
    tile("99th percentile", duration(kernel.p99)),
    tile("Slowest", duration(kernel.max)));
}

function distribution(workload, kernel) {
  const series = (run, tone, buckets) => ({label: runLabel(workload.runs[run]), tone, buckets});
  const now = series(kernel.newest, "", kernel.buckets);
  if (!kernel.earlier) {
    return histogram([now]);
  }
  const earlier = series(kernel.earlier.run, "earlier", kernel.earlier.buckets);
  return histogram([{...earlier, label: `${earlier.label}, before the last change`}, now]);
}

// Rows are {count, time} of the kernel's newest run, and describe(row) fills the first column.
function breakdown(id, title, rows, describe) {
  const total = rows.reduce((sum, row) => sum + row.time, 0) || 1;
  return table({id, rows, sort: "-Share", columns: [
    {title, wide: true, cell: (row) => row.others ? `${amount(row.others)} others` : describe(row)},
    {title: "Share", numeric: true, value: (row) => row.time,
      cell: (row) => meter(row.time / total, percent(row.time / total))},
    {title: "Launches", numeric: true, value: (row) => row.count, cell: (row) => amount(row.count)},
    {title: "Mean", numeric: true, value: (row) => row.time / row.count,
      cell: (row) => duration(row.time / row.count)},
  ]});
}

function shapeFacts(row) {
  const facts = Object.entries(row.facts);
  return facts.length ? facts.map(([name, value]) =>
    [h("span", {class: "fact"}, h("span", {class: "muted"}, name), " ", h("code", null, value)), " "]) :
    h("span", {class: "muted"}, "Not recorded");
}

// One column for each period in which the kernel was compiled the same way; facts that changed come first.
function compileFacts(workload, kernel) {
  const builds = kernel.builds.map((build) =>
    ({...build, values: new Map(Object.entries(workload.facts[build.facts]))}));
  const names = [...new Set(builds.flatMap((build) => [...build.values.keys()]))];
  if (!names.length) {
    return note("No compile facts were recorded for this kernel.");
  }
  const differs = (name, i) => i > 0 && builds[i].values.get(name) !== builds[i - 1].values.get(name);
  const varies = (name) => builds.some((_, i) => differs(name, i));
  const heading = (build) => {
    const run = workload.runs[build.run];
    return h("th", {scope: "col"}, `from ${day(run.time)} `, h("code", null, shortCommit(run.commit)));
  };
  const cell = (name, i) => h("td", {class: differs(name, i) ? "wide changed" : "wide"},
    h("code", null, builds[i].values.has(name) ? builds[i].values.get(name) : ABSENT));
  const box = h("div", {class: "scroll"});
  const draw = (first) => box.replaceChildren(h("table", null,
    h("thead", null, h("tr", null,
      h("th", {scope: "col"}, first > 0 ?
        h("button", {type: "button", class: "link", click: () => draw(0)}, `Show ${first} earlier`) : "Fact"),
      builds.slice(first).map(heading))),
    h("tbody", null, [...names.filter(varies), ...names.filter((name) => !varies(name))].map((name) =>
      h("tr", null, h("th", {scope: "row"}, name), builds.map((_, i) => i >= first && cell(name, i)))))));
  draw(Math.max(0, builds.length - FACT_COLUMNS));
  return box;
}

function kernelView(workload, kernel) {
  const {runs} = workload;
  const changes = workload.changes.filter((change) => change.kernel === kernel);
  const marks = changeMarks(changes);
  const unlabelled = marks.map((mark) => ({...mark, label: ""}));
  const hint = `run of ${runLabel(runs[kernel.newest])}`;
  const small = (id, title, values, format) =>
    section(id, title, null, trendChart({title, runs, values, format, marks: unlabelled, height: 170}));
  return [
    h("h1", {class: "name"}, kernel.short),
    h("p", {class: "lead"},
      kernel.short.startsWith(kernel.name) ? null : h("code", {class: "full-name"}, kernel.name),
      `In ${plural(kernel.count.filter(Boolean).length, "run")} of ${workload.name}`,
      kernel.newest === workload.newest ? "." : `, last on ${day(runs[kernel.newest].time)}.`,
      kernel.beside ? " These are its runs outside the main loop's steps, shared out over them." : null,
      kernel.communication ? " A communication kernel: its time includes waiting for other ranks." : null),
    kernelTiles(workload, kernel),
    timeChart(workload, {time: byRun(workload, kernel, "time"), bands: kernel.bands}, marks),
    changes.length ? section("changes", "Changes", null, changeTable(changes, "kernel")) : null,
    kernel.count.length > 1 && h("div", {class: "columns"},
      small("mean", "Time per launch", runs.map((_, run) => meanTime(kernel, run)), duration),
      small("launches", `Launches ${timeUnit(workload)}`, byRun(workload, kernel, "count"), amount)),
    section("distribution", "Distribution", hint, distribution(workload, kernel)),
    h("div", {class: "columns"},
      section("lines", "Launching lines", hint, breakdown("lines", "Line", kernel.lines,
        (row) => launchingLine(workload.frames[row.frame], workload.frames[row.library]))),
      section("shapes", "Shapes", hint, breakdown("shapes", "Shape", kernel.shapes, shapeFacts))),
    section("facts", "Compile facts", "of the compilation that took the most time",
      compileFacts(workload, kernel)),
  ];
}
