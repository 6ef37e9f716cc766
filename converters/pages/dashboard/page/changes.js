// How a change reads: its size, its commit, its cause and its line.
/* global h, badge, phrase, folded, entryChanges, table, sparkline, kernelLink, workloadLink, ABSENT,
   duration, signedDuration, amount, signedPercent, day, plural, shortCommit, baseName, byRun */
/* exported finding, changeTable, changeMarks, changeTone, changeSize, launchingLine, kernelAnchor,
   tellingChanges, onePerRun, changedName, timeUnit, intervalText */
"use strict";

const SHOWN_CAUSES = 3;
const SHOWN_CHANGES = 6;
const EXPLAINING_KERNELS = 5;

function timeUnit(workload) {
  return workload.per_work ? "per unit of work" : workload.per_step ? "per step" : "per run";
}

// The few changes of kernels that account for most of a change of the whole workload, if there are such.
function explainers(whole) {
  const largest = whole.workload.changes
    .filter((part) => part.kernel && !part.kernel.communication)
    .filter((part) => part.run === whole.run || (whole.gradual && part.gradual))
    .sort((a, b) => (b.effect - a.effect) * Math.sign(whole.effect))
    .slice(0, EXPLAINING_KERNELS);
  let explained = 0;
  const enough = largest.findIndex((part) => (explained += part.effect / whole.effect) >= 0.5);
  return largest.slice(0, enough + 1);
}

// A change of the step stands for all others of its run. Without one, the few kernels that explain a change
// of the whole stand for it.
function tellingChanges(changes) {
  return [...new Set(changes.flatMap((change) => {
    const step = change.workload.stepChanges.get(change.run);
    const parts = step || change.kernel ? [] : explainers(change);
    return parts.length ? parts : step || change;
  }))];
}

// Keeps the first change of each run: one commit is one regression, however many kernels it moved.
function onePerRun(changes) {
  const seen = new Set();
  return changes.filter(({workload, run}) => !seen.has(workload.runs[run]) && seen.add(workload.runs[run]));
}

function changeTone(change) {
  return change.kind === "slower" || change.kind === "new" ? "worse" : "better";
}

function changeSize(change) {
  return {new: "new", vanished: "gone"}[change.kind] || signedPercent(change.relative);
}

// Of a change or a verdict. Empty for kernels, which have a noise in its place.
function intervalText({low = null, high}) {
  return low === null ? "" : `95%: ${signedPercent(low)} to ${signedPercent(high)}`;
}

function kernelAnchor(workload, kernel) {
  return h("a", {class: "name row", href: kernelLink(workload, kernel), title: kernel.name}, kernel.short);
}

function inWorkload({workload}) {
  return [h("span", {class: "muted"}, " in "), h("a", {href: workloadLink(workload)}, workload.name)];
}

function changedName(change) {
  return change.kernel ? change.kernel.short : change.findings ? "The step" : "All kernels";
}

function changedLink(change) {
  return change.kernel ? kernelAnchor(change.workload, change.kernel) :
    h("a", {class: "row", href: workloadLink(change.workload)}, changedName(change));
}

function launchingLine(frame, library = null) {
  if (!frame) {
    return h("span", {class: "muted"}, "No stack was recorded");
  }
  const place = frame.line ? `${baseName(frame.file)}:${frame.line}` : baseName(frame.file);
  return [
    place ? [h("span", {class: "name", title: frame.file}, place), " in "] : null,
    h("span", {class: "name"}, frame.name), " ",
    frame.source ? h("code", {class: "source"}, frame.source) : null,
    library ? h("span", {class: "source", title: library.file},
      `most in ${library.name} (${baseName(library.file)}:${library.line})`) : null,
  ];
}

function commitOf(run) {
  return run.commit ? h("code", {class: "commit", title: run.commit}, shortCommit(run.commit)) : null;
}

function runName(run) {
  return run.commit ? [commitOf(run), " on ", day(run.time)] : day(run.time);
}

function changeOnset(workload, change) {
  const first = workload.runs[change.run];
  const previous = workload.runs[change.previous];
  if (change.gradual) {
    return ["Crept in between ", runName(previous), " and ", runName(first)];
  }
  const sameCommit = first.commit && first.commit === previous.commit;
  const before = sameCommit ? "had the same commit" : ["was ", runName(previous)];
  const which = change.regression ? "; the last good run " : "; the run before ";
  return [runName(first), h("span", {class: "muted"}, which, before)];
}

function stepCauses(findings, withDetails) {
  if (!findings.length) {
    return h("span", {class: "muted"}, "The runs have no ledger that could say");
  }
  return findings.map(({title, details}, i) => [
    h("span", {class: "reason"}, phrase(title)),
    withDetails && details.slice(0, i ? 1 : Infinity)
      .map((text) => h("span", {class: "detail"}, phrase(text))),
  ]);
}

function changeCauses(change, withDetails = false) {
  if (change.findings) {
    return stepCauses(change.findings, withDetails);
  }
  const cause = ({what, before, after}) => h("span", {class: "cause"},
    what, " ", h("code", null, before), " \u2192 ", h("code", {class: "after"}, after));
  const counterpart = change.counterpart && h("span", {class: "cause"},
    change.kind === "new" ? "Its line no longer launches " : "Its line now launches ",
    h("span", {class: "name"}, change.counterpart));
  const rest = change.causes.slice(SHOWN_CAUSES);
  if (!change.causes.length && !counterpart) {
    const presence = {new: "It did not run before", vanished: "It no longer runs"}[change.kind];
    const often = change.count_changed && `It runs ${change.kind === "slower" ? "more" : "less"} often`;
    const spread = !change.kernel && "It is spread over many kernels";
    return h("span", {class: "muted"}, spread || presence || often || "Nothing recorded differs");
  }
  return [
    counterpart,
    change.causes.slice(0, SHOWN_CAUSES).map(cause),
    rest.length ? h("details", null, h("summary", null, `${rest.length} more`), rest.map(cause)) : null,
  ];
}

// Keeps "slower per launch" apart from "launched more often".
function changeFigures(change) {
  const parts = [];
  const mean = (time, count) => duration(time / count);
  if (change.kernel !== null && change.before && change.after) {
    if (change.per_run_changed) {
      parts.push(`${mean(change.before, change.count_before)} \u2192 ` +
        `${mean(change.after, change.count_after)} per launch`);
    }
    if (change.count_changed) {
      parts.push(`${amount(change.count_before)} \u2192 ${amount(change.count_after)} launches`);
    }
  }
  const unit = change.findings ? "a step" : "of GPU time";
  return parts.join(", ") || `${duration(change.before)} \u2192 ${duration(change.after)} ${unit}`;
}

// Null where a change has no one line.
function changeLine(change) {
  const {findings, kernel} = change;
  const source = findings ? findings.find((one) => one.frame !== null) : kernel && change;
  return source ? launchingLine(change.workload.frames[source.frame]) : null;
}

function kernelsAlongside(change) {
  const others = change.workload.changes
    .filter((one) => one.kernel && one.run === change.run && one !== change);
  const title = `${plural(others.length, change.kernel ? "more kernel" : "kernel")} changed in that run`;
  return others.length ? folded(title, () => changeTable(others, "run", "-Of the workload")) : null;
}

function finding(change) {
  const {workload} = change;
  const tone = changeTone(change);
  const whole = change.findings ? workload.step : workload.total;
  const times = change.kernel ? byRun(workload, change.kernel, "time") : whole.time;
  const line = changeLine(change);
  const later = workload.runs.slice(change.run).filter((run) => !run.problem).length;
  const row = (term, content) => [h("dt", null, term), h("dd", null, content)];
  return h("article", {class: "card finding", "data-tone": tone},
    h("div", null,
      h("div", {class: `size ${tone}`}, changeSize(change)),
      h("div", {class: "muted"},
        change.findings ? signedDuration(change.effect) : `${signedPercent(change.share)} of the workload`),
      h("div", {class: "muted"}, intervalText(change)),
      badge(later === 1 ? "caution" : "", later === 1 ? "newest run only" : `for ${plural(later, "run")}`)),
    h("div", null,
      h("h2", null, changedLink(change), inWorkload(change)),
      h("dl", null,
        row("What", [h("span", {class: "fact"}, changeFigures(change)), " ",
          entryChanges(change.entries || [])]),
        row("Since", changeOnset(workload, change)),
        change.load && row("Note", change.load),
        row("Why", changeCauses(change, true)),
        line && row("Line", line))),
    sparkline(times, {width: 240, height: 72, marked: change.run, tone}),
    kernelsAlongside(change));
}

function changeMarks(changes) {
  const causeText = ({what, before, after}) => `${what} ${before} \u2192 ${after}`;
  return changes.map((change) => ({
    run: change.run,
    tone: changeTone(change),
    label: [changeSize(change), ...change.causes.slice(0, 1).map((cause) => cause.what)].join(" "),
    detail: [changeFigures(change), change.causes.slice(0, 2).map((cause) => `; ${causeText(cause)}`),
      (change.findings || []).slice(0, 1).map(({title}) => ["; ", phrase(title)]),
      change.load && `. ${change.load}`, ". ", changeOnset(change.workload, change)],
  }));
}

// scope is what the page is about already: "kernel", "run", "workload" or "history".
function changeTable(changes, scope, sort = "-Since") {
  const runOf = (change) => change.workload.runs[change.run];
  const when = (change) => {
    const good = commitOf(change.workload.runs[change.previous]);
    return [h("div", null, change.gradual ? "by " : null, day(runOf(change).time)), commitOf(runOf(change)),
      good && h("div", {class: "muted"}, "after ", good)];
  };
  const what = (change) => scope === "kernel" ? changeFigures(change) : [
    h("div", null, changedLink(change), scope === "history" ? inWorkload(change) : null),
    h("span", {class: "muted"}, changeFigures(change)),
    change.load && h("div", {class: "muted"}, change.load),
  ];
  const size = (change) => [
    h("span", {title: intervalText(change)}, badge(changeTone(change), changeSize(change))),
    change.undone ? badge("", "undone") : null,
    change.accepted ? badge("", "accepted") : null,
  ];
  const why = (change) =>
    [changeCauses(change), change.accepted && h("div", {class: "muted"}, `Accepted: ${change.accepted}`)];
  const id = scope === "run" ? "alongside" : "changes";
  return table({id, rows: changes, sort, pageRows: SHOWN_CHANGES, columns: [
    ...scope === "run" ? [] : [{title: "Since", value: (change) => runOf(change).time, cell: when}],
    {title: "What", wide: true, value: changedName, cell: what},
    {title: "Change", numeric: true, value: (change) => change.relative, cell: size},
    {title: "Of the workload", numeric: true, value: (change) => Math.abs(change.share),
      cell: (change) => h("span", {title: signedDuration(change.effect)}, signedPercent(change.share))},
    {title: "Why", wide: true, cell: why},
    {title: "Line", wide: true, cell: (change) => changeLine(change) || ABSENT},
  ]});
}
