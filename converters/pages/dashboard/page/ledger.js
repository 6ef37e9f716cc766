// A step's ledger: over the runs, in the newest run, and as the difference of two.
/* global h, section, table, meter, trendChart, newestRunHint, duration, signedDuration, percent,
   ENTRY_TITLES, entryLabel, ledgerBar */
/* exported ledgerChart, newestLedger, entryChanges */
"use strict";

// Without the entries that no run has.
function ledgerLayers(workload) {
  return Object.entries(workload.step.entries).filter(([, values]) => values.some(Boolean))
    .map(([tone, values]) => ({tone, label: ENTRY_TITLES[tone], values}));
}

function ledgerChart(workload) {
  const layers = ledgerLayers(workload);
  const title = "Where a step's time went";
  return layers.length ? section("ledger", title, null,
    trendChart({title, runs: workload.runs, values: workload.step.time, layers, height: 200}),
    h("p", {class: "legend"}, layers.map((layer) => entryLabel(layer.tone)))) : null;
}

function newestLedger(workload) {
  const {step, newest} = workload;
  const parts = ledgerLayers(workload).map(({tone, values}) => ({entry: tone, time: values[newest]}))
    .filter((part) => part.time);
  const whole = parts.reduce((sum, part) => sum + part.time, 0);
  const costs = step.costs.filter((cost) => cost.time >= whole / 1000);
  const share = (cost) => meter(cost.time / whole, percent(cost.time / whole));
  const title = `A step takes ${duration(step.time[newest])}`;
  return parts.length ? section("costs", title, newestRunHint(workload),
    ledgerBar(parts),
    costs.length ? table({id: "costs", rows: costs, sort: "-A step", columns: [
      {title: "While no compute kernel runs", wide: true, value: (cost) => cost.text},
      {title: "Entry", value: (cost) => cost.entry, cell: (cost) => entryLabel(cost.entry)},
      {title: "A step", numeric: true, value: ({time}) => time, cell: ({time}) => duration(time)},
      {title: "Share", numeric: true, cell: share},
    ]}) : null) : null;
}

function entryChanges(entries) {
  const largest = Math.max(...entries.map(({effect}) => Math.abs(effect)));
  return entries.filter(({effect}) => Math.abs(effect) >= largest / 200).map(({entry, effect}) =>
    [h("span", {class: "fact"}, entryLabel(entry, ` ${signedDuration(effect)}`)), " "]);
}
