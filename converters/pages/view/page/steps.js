// The kinds of step, and each step's time over the run.
/* global h, svg, section, note, table, link, showTooltip, hideTooltip, responsive, valueAxis, scale,
   valueRange, MARGIN, ENTRY_TITLES, LOAD_TITLES, kindTone, kindLabel, entryLabel, figureColumn, ABSENT,
   duration, amount, percent, plural */
/* exported kindsSection, stepsSection, loadText */
"use strict";

const STEP_CHART_HEIGHT = 220;
const NO_WORK_HEIGHT = 14;

// Such as "12 requests, 340 tokens".
function loadText(load) {
  return Object.keys(LOAD_TITLES).filter((part) => load[part])
    .map((part) => `${amount(load[part])} ${load[part] === 1 ? part.slice(0, -1) : part}`).join(", ");
}

function kindLedger({entries}) {
  const parts = Object.entries(entries).filter(([, time]) => time);
  const whole = parts.reduce((sum, [, time]) => sum + time, 0);
  return whole ? h("div", {class: "track stacked"}, parts.map(([entry, time]) =>
    h("span", {class: entry, style: `width:${100 * time / whole}%`, title: percent(time / whole)}))) : ABSENT;
}

function kindsSection({kinds}) {
  const load = Object.keys(LOAD_TITLES).filter((part) => kinds.some((kind) => kind[part]));
  const entries = Object.keys(ENTRY_TITLES).filter((entry) => kinds.some((kind) => kind.entries[entry]));
  const name = (kind) =>
    kindLabel(kinds, kind.name, kind.beside ? h("span", {class: "muted"}, " beside the main loop") : null);
  return kinds.length > 1 || load.length ? section("kinds", "Kinds of step", "the mean step of each",
    table({id: "kinds", rows: kinds, sort: "", columns: [
      {title: "Kind", wide: true, value: (kind) => kind.name, cell: name},
      figureColumn("Steps", (kind) => kind.count, amount),
      ...load.map((part) => figureColumn(LOAD_TITLES[part], (kind) => kind[part] ?? null, amount)),
      figureColumn("Time", (kind) => kind.mean, duration),
      ...entries.map((entry) =>
        figureColumn(ENTRY_TITLES[entry], (kind) => kind.entries[entry] ?? null, duration)),
      ...entries.length ? [{title: "Ledger", cell: kindLedger}] : [],
    ]}),
    entries.length ? h("p", {class: "legend"}, entries.map((entry) => entryLabel(entry))) : null) : null;
}

// The main loop's counted steps set the scale. Any other may be far off it, and sits at its top.
function stepChart(kinds, {steps, stride}) {
  const counted = steps.filter((step) => step.counts);
  const leading = counted.filter((step) => kinds.some((kind) => kind.name === step.kind && !kind.beside));
  const range = valueRange([0, ...(leading.length ? leading : steps).map((step) => step.time)]);
  const longestRest = Math.max(...steps.map((step) => step.no_work));
  const y = scale(...range, STEP_CHART_HEIGHT - MARGIN.bottom - (longestRest && NO_WORK_HEIGHT), MARGIN.top);

  function draw(width) {
    const x = scale(-0.5, steps.length - 0.5, MARGIN.left, width - MARGIN.right);
    const every = Math.ceil(steps.length / Math.max(1, Math.floor(width / 90)));
    const barWidth = Math.max(1, Math.min(32, 0.8 * (x(1) - x(0))));
    const shape = (i, attributes, figure, text) => svg("rect", {x: x(i) - barWidth / 2, width: barWidth,
      ...attributes, mouseleave: hideTooltip, mousemove: (event) => showTooltip(event.clientX, event.clientY,
        h("strong", null, duration(figure, 4)), h("div", null, text))});
    const bar = (step, i) => {
      const top = Math.min(y(0) - 1, y(Math.min(step.time, range[1])));
      const facts = [`step ${step.number}`, kinds.length > 1 && step.kind, !step.counts && "not counted"];
      return shape(i, {class: `bin ${step.counts ? kindTone(kinds, step.kind) : "earlier"}`, y: top,
        height: y(0) - top}, step.time, facts.filter(Boolean).join(", "));
    };
    const rest = ({number, no_work: time}, i) => time ?
      shape(i, {class: "no-work", y: y(0) + 2, height: 3 + (NO_WORK_HEIGHT - 3) * time / longestRest}, time,
        `without work ${stride > 1 ? "around" : "before"} step ${number}`) : null;
    const tick = ({number}, i) => i % every ? null :
      svg("text", {class: "tick", x: x(i), y: STEP_CHART_HEIGHT - 7, "text-anchor": "middle"}, number);
    return [valueAxis(range, y, width, duration), steps.map(bar), steps.map(rest), steps.map(tick)];
  }

  const drawn = kinds.filter(({name}) => counted.some((step) => step.kind === name));
  return [
    responsive({class: "chart", role: "img", "aria-label": "Step time"}, STEP_CHART_HEIGHT, draw),
    h("p", {class: "legend"},
      kinds.length > 1 ? drawn.map(({name}) => kindLabel(kinds, name)) : h("span", null, "Counted"),
      h("span", {class: "earlier"}, "Warm-up or slowed by recording; cut off at the top"),
      longestRest ? h("span", {class: "no-work"}, "Time without work, which is no part of a step") : null),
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
  return section("steps", "Step time", hints.filter(Boolean).join("; "), stepChart(run.kinds, process),
    note(h("a", {href: link("timeline")}, "See a typical step and the slowest on the timeline.")));
}
