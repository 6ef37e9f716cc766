// The first screen: what regressed, since which commit and why.
/* global h, section, note, badge, folded, table, sparkline, finding, tellingChanges, onePerRun, changeTable,
   workloadLink, workloadChart, stepCharts, timeUnit, SECONDS_A_DAY, ABSENT, duration, percent, day, moment,
   plural, shortCommit, verdictText, jobTrends, jobColumns */
/* exported overviewView, lastRun */
"use strict";

const RECENT_DAYS = 30;
const LATE_SECONDS = 1.5 * SECONDS_A_DAY;
const SHOWN_FINDINGS = 5;

function lastRun(workload) {
  return workload.runs[workload.runs.length - 1];
}

// Those that have not been undone and pass the test, by falling effect on their workload.
function standingChanges(workloads, test) {
  const changes = workloads.flatMap((workload) => workload.changes.filter((one) => !one.undone && test(one)));
  return tellingChanges(changes).filter((change) => !change.undone).sort((a, b) => b.share - a.share);
}

// Why the workload's newest run has no verdict, or null.
function unjudged(workload, newest) {
  const run = lastRun(workload);
  if (run.problem) {
    return {label: run.failed ? "failed" : "not comparable", reason: run.problem};
  }
  if (newest - run.time > LATE_SECONDS) {
    return {label: "no recent run", reason: `its last run was on ${day(run.time)}`};
  }
  if (run.verdict?.inconclusive && !run.accepted) {
    return {label: "inconclusive", reason: verdictText(run.verdict)};
  }
  return run.mismatch ? {label: "new baseline", reason: run.mismatch} : null;
}

function hasBaseline(workload) {
  return workload.runs.some((run) => !run.problem && !run.first);
}

function headline(workloads, recent, older) {
  const failed = workloads.filter((workload) => lastRun(workload).failed).length;
  const calm = older.length ? `No regression in the last ${RECENT_DAYS} days` : "No regression";
  const open = workloads.map(lastRun).filter((run) => run.verdict?.inconclusive && !run.accepted).length;
  const quiet = workloads.some(hasBaseline) ? calm : "Nothing to compare yet";
  return (recent.length ? plural(recent.length, "regression") : quiet) +
    (open ? `, ${open} inconclusive` : "") + (failed ? `, ${plural(failed, "failed workload")}` : "");
}

function foldedFindings(title, regressions) {
  return regressions.length ? folded(title, () => regressions.map(finding)) : null;
}

function alerts(workloads, newest) {
  const lines = workloads.filter((workload) => unjudged(workload, newest)).map((workload) => {
    const {label, reason} = unjudged(workload, newest);
    return h("p", null, h("a", {href: workloadLink(workload, "runs")}, workload.name), " ",
      h("strong", null, label), ": ", reason);
  });
  return lines.length ? h("div", {id: "alerts", class: "card alert"}, lines) : null;
}

function workloadTable(workloads, regressions, newest) {
  const count = (workload) => regressions.filter((one) => one.workload === workload).length;
  const time = (workload) => workload.newest === null ? null : workload.total.time[workload.newest];
  const step = (workload) => workload.step && workload.step.time[workload.newest];
  const stepColumn = {title: "Step", numeric: true, value: step, cell: (one) => duration(step(one))};
  const state = (workload) => {
    const trouble = unjudged(workload, newest);
    const calm = hasBaseline(workload) ? badge("better", "no regression") : badge("", "no baseline");
    return [
      trouble ? badge(lastRun(workload).failed ? "worse" : "caution", trouble.label) : null,
      count(workload) ? badge("worse", plural(count(workload), "regression")) : !trouble && calm,
    ];
  };
  return table({id: "workloads", rows: workloads, sort: "Workload", columns: [
    {title: "Workload", wide: true, value: (workload) => workload.name,
      cell: (workload) => h("a", {class: "row", href: workloadLink(workload)}, workload.name)},
    {title: "State", value: count, cell: state},
    ...workloads.some(step) ? [stepColumn] : [],
    {title: "GPU time", numeric: true, value: time,
      cell: (workload) => h("span", {title: timeUnit(workload)}, duration(time(workload)))},
    ...workloads.some((one) => one.job) ? jobColumns((workload) => workload.runs[workload.newest]) : [],
    {title: "Trend", cell: (workload) => sparkline((workload.step || workload.total).time, {width: 160})},
    {title: "Runs", numeric: true, value: (workload) => workload.runs.length},
    {title: "Last run", value: (workload) => lastRun(workload).time,
      cell: (workload) => day(lastRun(workload).time)},
    {title: "Commit", cell: (workload) => h("code", null, shortCommit(lastRun(workload).commit) || ABSENT)},
    {title: "GPU", value: (workload) => lastRun(workload).gpu || ABSENT},
  ]});
}

function skippedFiles(skipped) {
  return skipped.length ? section("skipped", `Skipped ${plural(skipped.length, "file")}`, null,
    table({id: "skipped", rows: skipped, sort: "File", columns: [
      {title: "File", wide: true, value: (one) => one.file, cell: (one) => h("code", null, one.file)},
      {title: "Reason", wide: true, value: (one) => one.reason},
    ]})) : null;
}

function overviewView({workloads, skipped, threshold}) {
  const newest = Math.max(...workloads.map((workload) => lastRun(workload).time));
  const regressions = onePerRun(standingChanges(workloads, (one) => one.regression && !one.accepted));
  const regressed = new Set(regressions.map(({workload, run}) => workload.runs[run]));
  const isRecent = ({workload, run}) => newest - workload.runs[run].time <= RECENT_DAYS * SECONDS_A_DAY;
  const recent = regressions.filter(isRecent);
  const older = regressions.filter((one) => !isRecent(one));
  const isLarge = (change) => change.relative === null || Math.abs(change.relative) > threshold;
  const others = standingChanges(workloads, isLarge)
    .filter((change) => isRecent(change) && !regressed.has(change.workload.runs[change.run]));
  const runs = workloads.flatMap((workload) => workload.runs).filter((run) => !run.inherited).length;
  return [
    h("h1", null, headline(workloads, recent, older)),
    h("p", {class: "lead"},
      `${plural(workloads.length, "workload")}, ${plural(runs, "run")}, the newest at ${moment(newest)}. `,
      `Threshold ${percent(threshold)}.`,
      skipped.length ? ` ${plural(skipped.length, "file")} skipped, listed below.` : null),
    alerts(workloads, newest),
    recent.slice(0, SHOWN_FINDINGS).map(finding),
    foldedFindings(`${recent.length - SHOWN_FINDINGS} more`, recent.slice(SHOWN_FINDINGS)),
    foldedFindings(`${older.length} from more than ${RECENT_DAYS} days ago, never undone`, older),
    workloads.some(hasBaseline) ? null : note("Changes show once a workload has two comparable runs."),
    workloads.length === 1 && hasBaseline(workloads[0]) ?
      [workloadChart(workloads[0]), workloads[0].step && stepCharts(workloads[0]), jobTrends(workloads[0])] :
      null,
    section("workloads", "Workloads", null, workloadTable(workloads, recent, newest)),
    others.length ? section("changes", "Other recent changes", "faster, accepted, or too small to fail",
      changeTable(others, "history", "-Of the workload")) : null,
    skippedFiles(skipped),
  ];
}
