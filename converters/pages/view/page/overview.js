// What the page opens on: the job's parts and slow steps, the ledger, the findings, the steps and the
// largest kernels.
/* global h, section, note, table, meter, ledgerBar, entryLabel, ENTRY_TITLES, duration, signedDuration,
   amount, percent, kernelTable, kindLabel, kindsSection, loadSection, stepsSection, jobSection,
   stallsSection */
/* exported overviewView, textLines, figureColumn */
"use strict";

const LARGEST_KERNELS = 8;

// The lines of a report. An indented one is a detail of the one above.
function textLines(text) {
  return text.split("\n").filter(Boolean).map((line) =>
    h("p", {class: line.startsWith(" ") ? "text detail" : "text"}, line.trim()));
}

function figureColumn(title, value, format) {
  return {title, numeric: true, value, cell: (row) => format(value(row))};
}

function ledgerSection(run) {
  const [heading, ...rest] = run.texts.ledger.split("\n").filter(Boolean);
  const parts = Object.entries(run.entries).map(([entry, time]) => ({entry, time})).filter(({time}) => time);
  return heading ? section("ledger", heading, null, parts.length ? ledgerBar(parts) : null,
    rest.map((line) => note(line.trim()))) : null;
}

function findingsSection(run) {
  const whole = Object.values(run.entries).reduce((sum, time) => sum + time, 0);
  const describe = ({text, line, remedy}) =>
    [text, line && line.source ? h("code", {class: "source"}, line.source) : null, remedy];
  const cost = run.has_steps ? "A step" : "Time";
  return run.findings.length ? section("findings", "Findings", "the largest gain first",
    table({id: "findings", rows: run.findings, sort: "", pageRows: 8, columns: [
      {title: "Cause", wide: true, cell: describe},
      {title: "Entry", value: ({entry}) => entry, cell: ({entry}) => entryLabel(entry)},
      figureColumn("Gain without it", ({saves}) => saves, duration),
      figureColumn(cost, ({time}) => time, duration),
      figureColumn("Share", ({time}) => time / whole, (share) => meter(share, percent(share))),
    ]})) : null;
}

function slowStepsSection(run) {
  const rows = run.step.rows || [];
  const excesses = (row) => row.excesses.filter(({ns}) => ns >= row.duration_ns / 100)
    .map(({ns, text}) => h("span", {class: "cause"}, `${signedDuration(ns)} ${text}`));
  const entries = Object.keys(ENTRY_TITLES).filter((entry) => rows.some((row) => row[`${entry}_ns`]));
  return rows.length ? section("slowest", "The slowest steps", null,
    table({id: "slowest", rows, sort: "-Time", pageRows: 5, columns: [
      figureColumn("Step", (row) => row.step, amount),
      ...run.kinds.length > 1 ?
        [{title: "Kind", value: (row) => row.kind, cell: (row) => kindLabel(run.kinds, row.kind)}] : [],
      ...run.ranks.length > 1 ? [{title: "Process", value: (row) => row.process}] : [],
      figureColumn("Time", (row) => row.duration_ns, duration),
      ...entries.map((entry) => figureColumn(ENTRY_TITLES[entry], (row) => row[`${entry}_ns`], duration)),
      {title: "What it did differently", wide: true, cell: excesses},
    ]})) : null;
}

function overviewView(run) {
  const {alarms, troubles, totals, remarks} = run.texts;
  return [
    alarms || troubles ? h("div", {id: "alerts", class: "card alert"}, textLines(alarms + troubles)) : null,
    run.job && jobSection(run.job),
    stallsSection(run),
    ledgerSection(run),
    findingsSection(run),
    kindsSection(run),
    loadSection(run),
    stepsSection(run),
    slowStepsSection(run),
    run.kernels.length ? section("largest", "The largest kernels", null,
      kernelTable(run.kernels.slice(0, LARGEST_KERNELS))) : null,
    section("totals", "The whole run", null, textLines(totals + remarks)),
    run.lacks.length ? section("lacks", "What a fuller recording would add", null,
      textLines(run.lacks.join("\n"))) : null,
  ];
}
