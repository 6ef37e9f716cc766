// Each kind of step over the runs, beside its load, so that a change of traffic is not taken for one of code.
/* global h, section, trendChart, LOAD_TITLES, kindTone, kindLabel, duration, amount, percent */
/* exported kindSections, smallChart, loadChange, loadParts, meanLoad */
"use strict";

const SMALL_CHART_HEIGHT = 150;

// Those of all runs, the newest run's first.
function workloadKinds({runs}) {
  const names = new Set([...runs].reverse().flatMap((run) => run.kinds.map((kind) => kind.name)));
  return [...names].map((name) => ({name}));
}

function loadParts({runs}) {
  return Object.keys(LOAD_TITLES).filter((part) => runs.some((run) => run.kinds.some((kind) => kind[part])));
}

// Of a step of the main loop, or null.
function meanLoad(run, part) {
  const kinds = run.kinds.filter((kind) => !kind.beside && kind[part]);
  const sum = (figure) => kinds.reduce((total, kind) => total + kind.count * figure(kind), 0);
  return kinds.length ? sum((kind) => kind[part]) / sum(() => 1) : null;
}

// A sentence on the parts of the load that moved by more than the threshold with a change, or null. A
// change of the step is measured from a typical run of its baseline, which need not be the previous one.
function loadChange({workload, run, previous, typical = previous}, threshold) {
  const moved = loadParts(workload).flatMap((part) => {
    const [before, after] = [typical, run].map((one) => meanLoad(workload.runs[one], part));
    return before && after && Math.abs(after / before - 1) > threshold ?
      `${amount(before)} \u2192 ${amount(after)} ${part}` : [];
  });
  return moved.length ? `The load differs: ${moved.join(", ")} a step` : null;
}

function smallChart(runs, title, values, format, more) {
  return h("div", null, h("h3", null, title),
    trendChart({title, runs, values, format, height: SMALL_CHART_HEIGHT, ...more}));
}

function kindCharts(workload, kinds, name, marks) {
  const {runs} = workload;
  const byRun = (figure) => runs.map((run) => run.kinds.find((kind) => kind.name === name)?.[figure] ?? null);
  // A decode step has a token for each request.
  const same = String(byRun("tokens")) === String(byRun("requests"));
  const parts = Object.keys(LOAD_TITLES)
    .filter((part) => byRun(part).some(Boolean) && !(same && part === "tokens"));
  return h("div", {class: `kind ${kindTone(kinds, name)}`},
    h("h3", null, kindLabel(kinds, name)),
    h("div", {class: "small-charts"},
      smallChart(runs, "Step time", byRun("mean"), duration, {marks}),
      parts.map((part) => smallChart(runs, `${LOAD_TITLES[part]} a step`, byRun(part), amount, {marks}))));
}

// The mean step also moves when one kind becomes more common.
function mixCharts({runs}, kinds, marks) {
  const main = runs.map((run) => run.kinds.filter((kind) => !kind.beside));
  const steps = (some) => some.reduce((sum, kind) => sum + kind.count, 0);
  const layers = kinds.map(({name}) => ({label: name, tone: kindTone(kinds, name), values: main.map((some) =>
    some.length ? steps(some.filter((kind) => kind.name === name)) / steps(some) : null)}))
    .filter((layer) => layer.values.some(Boolean));
  const rests = runs.map((run) => run.no_work);
  const charts = [
    main.some((some) => some.length > 1) ? smallChart(runs, "Share of the steps",
      main.map((some) => some.length ? 1 : null), percent, {layers}) : null,
    rests.some(Boolean) ? smallChart(runs, "Time without work", rests, percent, {marks}) : null,
  ];
  return charts.some(Boolean) ?
    h("div", {class: "kind"}, h("h3", null, "The run"), h("div", {class: "small-charts"}, charts)) : null;
}

// marks are those of the chart of the step.
function kindSections(workload, marks) {
  const kinds = workloadKinds(workload);
  const lines = marks.map((mark) => ({...mark, label: ""}));
  const hasLoad = loadParts(workload).length > 0;
  return hasLoad || workload.runs.some((run) => run.kinds.length > 1 || run.no_work) ?
    section("kinds", hasLoad ? "Step time and load by kind" : "Step time by kind",
      hasLoad ? "where time moves and its load does not, the program changed" : null,
      kinds.map(({name}) => kindCharts(workload, kinds, name, lines)),
      mixCharts(workload, kinds, lines)) : null;
}
