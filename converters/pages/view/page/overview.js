// What the page opens on: the ledger, the findings, and step time over the run.
/* global h, svg, section, note, table, meter, link, showTooltip, hideTooltip, responsive, valueAxis, scale,
   valueRange, MARGIN, ledgerBar, entryLabel, ENTRY_TITLES, duration, signedDuration, amount, percent, plural,
   kernelTable */
/* exported overviewView, textLines, figureColumn */
"use strict";

const STEP_CHART_HEIGHT = 220;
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
  const describe = ({text, line}) =>
    [text, line && line.source ? h("code", {class: "source"}, line.source) : null];
  const cost = run.has_steps ? "A step" : "Time";
  return run.findings.length ? section("findings", "Findings", "the largest first",
    table({id: "findings", rows: run.findings, sort: `-${cost}`, pageRows: 8, columns: [
      {title: "Cause", wide: true, cell: describe},
      {title: "Entry", value: ({entry}) => entry, cell: ({entry}) => entryLabel(entry)},
      figureColumn(cost, ({time}) => time, duration),
      figureColumn("Share", ({time}) => time / whole, (share) => meter(share, percent(share))),
    ]})) : null;
}

// A point is [number, duration, counted]. One that does not count may be far off the scale, and sits at its
// top.
function stepChart(process) {
  const points = process.steps;
  const counted = points.filter((point) => point[2]);
  const range = valueRange([0, ...(counted.length ? counted : points).map((point) => point[1])]);
  const y = scale(range[0], range[1], STEP_CHART_HEIGHT - MARGIN.bottom, MARGIN.top);

  function draw(width) {
    const x = scale(-0.5, points.length - 0.5, MARGIN.left, width - MARGIN.right);
    const every = Math.ceil(points.length / Math.max(1, Math.floor(width / 90)));
    const barWidth = Math.max(1, Math.min(32, 0.8 * (x(1) - x(0))));
    const bar = ([number, time, counts], i) => {
      const top = Math.min(y(0) - 1, y(Math.min(time, range[1])));
      const describe = (event) => showTooltip(event.clientX, event.clientY,
        h("strong", null, duration(time, 4)),
          h("div", null, `step ${number}${counts ? "" : ", not counted"}`));
      return svg("rect", {class: counts ? "bin" : "bin earlier", x: x(i) - barWidth / 2, width: barWidth,
        y: top, height: y(0) - top, mousemove: describe, mouseleave: hideTooltip});
    };
    const tick = ([number], i) => i % every ? null :
      svg("text", {class: "tick", x: x(i), y: STEP_CHART_HEIGHT - 7, "text-anchor": "middle"}, number);
    return [valueAxis(range, y, width, duration), points.map(bar), points.map(tick)];
  }

  return [
    responsive({class: "chart", role: "img", "aria-label": "Step time"}, STEP_CHART_HEIGHT, draw),
    h("p", {class: "legend"}, h("span", null, "Counted"),
      h("span", {class: "earlier"}, "Warm-up, other work or slowed by recording; cut off at the top")),
  ];
}

function stepsSection(run) {
  const process = run.processes.find((one) => one.leads);
  if (!process || !process.steps.length) {
    return null;
  }
  const hints = [
    run.processes.length > 1 && process.label,
    process.stride > 1 && `each bar is the slowest of ${plural(process.stride, "step")}`,
  ];
  return section("steps", "Step time", hints.filter(Boolean).join("; "), stepChart(process),
    note(h("a", {href: link("timeline")}, "See a typical step and the slowest on the timeline.")));
}

function slowStepsSection(run) {
  const rows = run.step.rows || [];
  const excesses = (row) => row.excesses.filter(({ns}) => ns >= row.duration_ns / 100)
    .map(({ns, text}) => h("span", {class: "cause"}, `${signedDuration(ns)} ${text}`));
  const entries = Object.keys(ENTRY_TITLES).filter((entry) => rows.some((row) => row[`${entry}_ns`]));
  return rows.length ? section("slowest", "The slowest steps", null,
    table({id: "slowest", rows, sort: "-Time", pageRows: 5, columns: [
      figureColumn("Step", (row) => row.step, amount),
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
    ledgerSection(run),
    findingsSection(run),
    stepsSection(run),
    slowStepsSection(run),
    run.kernels.length ? section("largest", "The largest kernels", null,
      kernelTable(run.kernels.slice(0, LARGEST_KERNELS))) : null,
    section("totals", "The whole run", null, textLines(totals + remarks)),
    run.lacks.length ? section("lacks", "What a fuller recording would add", null,
      textLines(run.lacks.join("\n"))) : null,
  ];
}
