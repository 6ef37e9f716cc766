// Figures as text. A figure that was not observed is null, and shows as a dash.
/* exported ABSENT, SECONDS_A_DAY, duration, signedDuration, amount, percent, signedPercent, day, moment,
   plural, shortCommit, runLabel, baseName */
"use strict";

const ABSENT = "\u2013";
const MINUS = "\u2212";
const SECONDS_A_DAY = 86400;
// Each has its size, its name and the time from which it is used.
const TIME_UNITS = [[3600e9, "h", 6000e9], [60e9, "min", 1000e9], [1e9, "s", 1e9], [1e6, "ms", 1e6],
  [1e3, "\u00b5s", 1e3], [1, "ns", 0]];
const GROUPED = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0});

function significant(value, digits) {
  const rounded = Number(value.toPrecision(digits));
  return Math.abs(rounded) >= 10 ** digits ? GROUPED.format(value) : rounded.toString();
}

function duration(ns, digits = 3) {
  if (ns === null) {
    return ABSENT;
  }
  const rounded = Math.abs(Number(ns.toPrecision(digits)));
  const [size, unit] = TIME_UNITS.find(([, , from]) => !(rounded < from));
  return `${significant(ns / size, digits)}\u00a0${unit}`;
}

function sign(value) {
  return value < 0 ? MINUS : "+";
}

function signedDuration(ns) {
  return ns === null ? ABSENT : sign(ns) + duration(Math.abs(ns));
}

function amount(value, digits = 3) {
  return value === null ? ABSENT : significant(value, digits);
}

function percent(fraction) {
  return fraction === null ? ABSENT : `${(fraction * 100).toFixed(fraction >= 0.9995 ? 0 : 1)}%`;
}

function signedPercent(fraction) {
  return fraction === null ? ABSENT : sign(fraction) + percent(Math.abs(fraction));
}

// Dates are in UTC, so that everyone who follows a link reads the same ones.
function day(seconds) {
  return new Date(seconds * 1000).toISOString().slice(0, 10);
}

function moment(seconds) {
  return `${day(seconds)} ${new Date(seconds * 1000).toISOString().slice(11, 16)} UTC`;
}

function plural(count, noun) {
  return `${GROUPED.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function shortCommit(commit) {
  return /^[0-9a-f]{13,}$/.test(commit) ? commit.slice(0, 10) : commit;
}

function runLabel(run) {
  return run.commit ? `${day(run.time)}, ${shortCommit(run.commit)}` : moment(run.time);
}

function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
