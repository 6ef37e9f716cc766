// A workload's page: its trend, kernels and runs, and the tabs that lead to the flame graph and the ranks.
/* global h, section, note, badge, table, meter, trendChart, sparkline, flameView, ranksView, changeTable,
   changeMarks, changeTone, changeSize, tellingChanges, changedName, kernelAnchor, timeUnit, workloadLink,
   lastRun, ledgerChart, newestLedger, signedPercent, ABSENT, duration, amount, percent, day, moment, plural,
   shortCommit, runLabel, kernelLink, tabBar, kindSections, loadParts, meanLoad, LOAD_TITLES,
   intervalText, jobTrends, newestJob, jobColumns */
/* exported WORKLOAD_TABS, workloadView, newestRunHint, kernelSearchText, figureAt, byRun, meanTime,
   timeChart, workloadChart, stepCharts, verdictText */
"use strict";

function newestRunHint(workload) {
  if (workload.newest === null) {
    return null;
  }
  const run = workload.runs[workload.newest];
  return `run of ${runLabel(run)}${run.estimated ? ", recorded in windows" : ""}`;
}

function kernelSearchText(workload, kernel) {
  const frames = kernel.lines.map((line) => workload.frames[line.frame]).filter(Boolean);
  return [kernel.name, ...frames.map((frame) => `${frame.file}:${frame.line} ${frame.name}`)].join(" ");
}

// A kernel's "time" or "count". The data has them from its first run to its last.
function figureAt(kernel, figure, run) {
  return kernel[figure][run - kernel.first] ?? null;
}

// Zero in a sound run that lacks the kernel, so that a chart shows it coming and going.
function byRun(workload, kernel, figure) {
  return workload.runs.map(({problem}, run) => figureAt(kernel, figure, run) ?? (problem ? null : 0));
}

function meanTime(kernel, run) {
  const count = figureAt(kernel, "count", run);
  return count ? figureAt(kernel, "time", run) / count : null;
}

function timeChart(workload, series, marks, id = "trend", title = `GPU time ${timeUnit(workload)}`) {
  const {runs} = workload;
  const restarts = runs.flatMap(({mismatch, accepted}, run) => [
    mismatch && {run, tone: "muted", label: "new baseline", detail: mismatch},
    accepted && {run, tone: "muted", label: "accepted", detail: `Accepted: ${accepted}`},
  ].filter(Boolean));
  const estimated = runs.some((run) => run.estimated) ? "; estimates where a run had a budget" : "";
  return section(id, title, `the band is the noise between runs; dashed lines mark changes${estimated}`,
    trendChart({title, runs, values: series.time, bands: series.bands,
      marks: [...marks, ...restarts].sort((a, b) => a.run - b.run)}));
}

// One mark a run: the change with the largest effect speaks for the others.
function workloadMarks(workload) {
  const largest = new Map();
  const large = workload.changes.filter((one) => one.regression || !one.kernel);
  const marked = new Set(large.map((one) => one.run));
  for (const change of tellingChanges(workload.changes).filter((one) => marked.has(one.run))) {
    const rival = largest.get(change.run);
    if (!rival || Math.abs(change.share) > Math.abs(rival.share)) {
      largest.set(change.run, change);
    }
  }
  return [...largest.values()].map((change) => {
    const [mark] = changeMarks([change]);
    const name = changedName(change);
    const label = change.kernel === null ? mark.label : `${name.slice(0, 24)} ${changeSize(change)}`;
    return {...mark, label, detail: [`${name}: `, mark.detail]};
  });
}

function workloadChart(workload) {
  const {step, stepChanges} = workload;
  return step ? timeChart(workload, step, changeMarks([...stepChanges.values()]), "trend", "Step time") :
    timeChart(workload, workload.total, workloadMarks(workload));
}

function stepCharts(workload) {
  return [kindSections(workload, changeMarks([...workload.stepChanges.values()])), ledgerChart(workload)];
}

// The GPU time keeps a chart of its own for as long as some run has nothing else.
function stepSections(workload) {
  const lacking = workload.runs.filter((run, i) => !run.problem && workload.step.time[i] === null).length;
  return [
    stepCharts(workload),
    lacking ? [
      note(`${plural(lacking, "run")} without steps, such as summaries of an older release, can be compared `,
        "only by kernels."),
      timeChart(workload, workload.total, workloadMarks(workload), "kernel-trend"),
    ] : null,
  ];
}

function kernelTable(workload) {
  const run = workload.newest;
  const time = (kernel) => figureAt(kernel, "time", run);
  const total = workload.kernels.reduce((sum, kernel) => sum + (time(kernel) || 0), 0);
  const latest = new Map(workload.changes.map((change) => [change.kernel, change]));
  const share = (kernel) => time(kernel) === null ? null : time(kernel) / (total || 1);
  const p99 = (kernel) => kernel.newest === run ? kernel.p99 : null;
  const figure = (title, value, format) => ({title, numeric: true, value, cell: (one) => format(value(one))});
  const lastChange = (kernel) => {
    const change = latest.get(kernel);
    return change && [badge(changeTone(change), changeSize(change)), " ",
      h("span", {class: "muted"}, day(workload.runs[change.run].time))];
  };
  return table({id: "kernels", rows: workload.kernels, sort: "-GPU time",
    searchText: (kernel) => kernelSearchText(workload, kernel), columns: [
      {title: "Kernel", wide: true, value: (kernel) => kernel.short, cell: (kernel) =>
        [kernelAnchor(workload, kernel), kernel.communication ? [" ", badge("", "communication")] : null]},
      figure("GPU time", time, duration),
      figure("Share", share, (value) => meter(value, percent(value))),
      figure("Launches", (kernel) => figureAt(kernel, "count", run), amount),
      figure("Mean", (kernel) => meanTime(kernel, run), duration),
      figure("p99", p99, duration),
      {title: "Trend", cell: (kernel) => sparkline(byRun(workload, kernel, "time"))},
      {title: "Last change", value: (kernel) => latest.has(kernel) ? latest.get(kernel).run : null,
        cell: lastChange},
    ]});
}

function trendView(workload) {
  const hasKernels = workload.newest !== null && workload.kernels.length;
  const byEffect = tellingChanges(workload.changes).sort((a, b) => Math.abs(b.share) - Math.abs(a.share));
  return [
    workloadChart(workload),
    workload.step && stepSections(workload),
    byEffect.length ? section("changes", "Changes", null, changeTable(byEffect, "workload")) : null,
    workload.step && newestLedger(workload),
    jobTrends(workload),
    newestJob(workload),
    section("kernels", "Kernels", hasKernels ? `${timeUnit(workload)}, ${newestRunHint(workload)}` : null,
      hasKernels ? kernelTable(workload) : note("No usable run of this workload has a timed kernel.")),
  ];
}

function verdictText(verdict) {
  const tries = verdict.tries > 1 && `${verdict.tries} tries`;
  const more = [intervalText(verdict), tries].filter(Boolean).join(", ");
  return `${verdict.of} ${signedPercent(verdict.relative)}${more && ` (${more})`}`;
}

// What diff says of the run.
function runState({problem, failed, verdict, accepted, inherited}) {
  if (problem) {
    return [badge(failed ? "worse" : "caution", failed ? "failed" : "not comparable"), " ", problem];
  }
  if (inherited) {
    return badge("", `baseline from ${inherited}`);
  }
  const size = verdict && [" ", h("span", {class: "muted"}, verdictText(verdict))];
  if (accepted) {
    return [badge("", "accepted"), size, " ", accepted];
  }
  if (!verdict) {
    return badge("", "no baseline");
  }
  const [tone, label] = verdict.regression ? ["worse", "regression"] :
    verdict.inconclusive ? ["caution", "inconclusive"] :
      {slower: ["caution", "slower"], faster: ["better", "faster"], none: ["better", "ok"]}[verdict.kind];
  return [badge(tone, label), size];
}

function runsView(workload) {
  const rows = workload.runs.map((run, i) =>
    ({...run, order: i, gpuTime: workload.total.time[i], step: workload.step && workload.step.time[i]}));
  const severity = (run) => run.problem ? Infinity : run.verdict && run.verdict.relative;
  const figure = (title, key, format) =>
    ({title, numeric: true, value: (run) => run[key], cell: (run) => format(run[key])});
  return section("runs", "Runs", null, table({id: "runs", rows, sort: "-Started",
    searchText: (run) => [moment(run.time), run.commit, run.gpu, run.file, run.problem].join(" "), columns: [
      {title: "Started", value: (run) => run.order, cell: (run) => moment(run.time)},
      {title: "Commit", value: (run) => run.commit,
        cell: (run) => h("code", {title: run.commit}, shortCommit(run.commit) || ABSENT)},
      {title: "State", wide: true, value: severity, cell: runState},
      ...workload.step ? [figure("Step", "step", duration)] : [],
      ...loadParts(workload).map((part) => ({title: LOAD_TITLES[part], hint: "In a step", numeric: true,
        value: (run) => meanLoad(run, part), cell: (run) => amount(meanLoad(run, part))})),
      figure("GPU time", "gpuTime", duration),
      ...rows.some((run) => run.job) ? jobColumns((run) => run) : [],
      ...rows.some((run) => run.work) ? [figure("Work", "work", amount)] : [],
      figure("Coverage", "coverage", percent),
      figure("Lost", "lost", amount),
      {title: "GPU", value: (run) => run.gpu || ABSENT},
      {title: "File", wide: true, value: (run) => run.file, cell: (run) => h("code", null, run.file)},
    ]}));
}

const WORKLOAD_TABS = [
  {view: "workload", title: "Trend", draw: trendView},
  {view: "flame", title: "Flame graph", draw: (workload) =>
    flameView(workload, newestRunHint(workload), (kernel) => kernelLink(workload, kernel))},
  {view: "ranks", title: "Ranks", draw: (workload) => ranksView(workload.ranks, newestRunHint(workload))},
  {view: "runs", title: "Runs", draw: runsView},
];

function workloadView(workload, tab) {
  const last = lastRun(workload);
  const facts = [
    `${plural(workload.runs.length, "run")}, the newest at ${moment(last.time)}`,
    last.gpu,
    workload.step ? null : "compared by kernels, not by steps",
    workload.with_warm_up ? "warm-up included, as little ran after it" : "warm-up and autotuning left out",
  ];
  return [
    h("h1", null, workload.name),
    h("p", {class: "lead"}, facts.filter(Boolean).join(" \u00b7 ")),
    last.problem ? h("div", {class: "card alert"},
      h("strong", null, last.failed ? "The newest run failed" : "The newest run cannot be compared"), ": ",
      last.problem) : null,
    tabBar(WORKLOAD_TABS, tab, (one) => workloadLink(workload, one.view)),
    tab.draw(workload),
  ];
}
