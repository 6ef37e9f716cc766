// The entries of a step's ledger.
/* global h, duration, percent */
/* exported ledgerBar */
"use strict";

const ENTRY_TITLES = {
  compute: "Compute", communication: "Communication", copy: "Copies", idle: "Idle", tpagent: "tpagent",
};

function entryLabel(entry, ...more) {
  return h("span", {class: `swatch ${entry}`}, ENTRY_TITLES[entry], more);
}

// parts is [{entry, time}].
function ledgerBar(parts) {
  const whole = parts.reduce((sum, part) => sum + part.time, 0);
  return [
    h("div", {class: "track stacked"},
      parts.map(({entry, time}) => h("span", {class: entry, style: `width:${100 * time / whole}%`}))),
    h("p", {class: "legend"},
      parts.map(({entry, time}) => entryLabel(entry, ` ${duration(time)} (${percent(time / whole)})`))),
  ];
}
