// Step time against size. A dot is the steps of one kind and about one size, at their median.
/* global h, svg, section, note, showTooltip, hideTooltip, responsive, valueAxis, roundTicks, scale,
   valueRange, MARGIN, kindTone, kindLabel, loadText, duration, amount, plural */
/* exported loadSection */
"use strict";

const LOAD_CHART_HEIGHT = 320;
// A step goes by the first of these that it has.
const SIZE_UNITS = {tokens: "tokens", samples: "samples", requests: "requests", blocks: "thread blocks"};
// Beyond this ratio of the largest to the least, the small ones would share a corner of a linear axis.
const WIDEST_LINEAR = 10;

// {ticks, range, place(from, to)}, where place gives the function from a value to its pixel.
function axisOf(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  if (low <= 0 || high <= WIDEST_LINEAR * low) {
    const range = valueRange([0, high]);
    return {range, ticks: roundTicks(...range, 5), place: (from, to) => scale(...range, from, to)};
  }
  const range = [low / 1.2, high * 1.2];
  const [first, last] = range.map((edge) => Math.floor(Math.log10(edge)));
  const ticks = Array.from({length: last - first + 1}, (_, i) => 10 ** (first + i))
    .flatMap((power) => last - first > 4 ? [power] : [power, 2 * power, 5 * power])
    .filter((tick) => range[0] <= tick && tick <= range[1]);
  const place = (from, to) => (value) => scale(...range.map(Math.log), from, to)(Math.log(value));
  return {range, ticks, place, logarithmic: true};
}

// The fit may have more units than the axis, so neighbours on it are averaged: two points to a doubling.
function fittedPoints(sizes, unit) {
  const groups = new Map();
  for (const size of sizes.filter(({fitted}) => fitted > 0)) {
    const place = Math.ceil(2 * Math.log2(size[unit]));
    groups.set(place, [...groups.get(place) || [], size]);
  }
  const sum = (group, figure) => group.reduce((total, size) => total + size.count * figure(size), 0);
  const mean = (group, key) => sum(group, (size) => size[key]) / sum(group, () => 1);
  return [...groups.values()].map((group) => [mean(group, unit), mean(group, "fitted")])
    .sort((a, b) => a[0] - b[0]);
}

// A straight line is a curve on a log scale, so points are added wherever two are far apart.
function filledIn(points) {
  return points.flatMap(([size, time], i) => {
    const [nextSize, nextTime] = points[i + 1] || [size, time];
    const parts = Math.max(1, Math.ceil(4 * Math.log2(nextSize / size)));
    return Array.from({length: parts}, (_, part) => size * (nextSize / size) ** (part / parts))
      .map((between) => [between, scale(size, nextSize, time, nextTime)(between)]);
  });
}

function sizeTooltip(size) {
  return [
    h("strong", null, duration(size.median, 4)),
    h("div", null, `${size.kind}: ${plural(size.count, "step")} of `,
      loadText(size) || `up to ${amount(size.blocks)} thread blocks`),
    size.count > 1 ?
      h("div", {class: "muted"}, `8 in 10 take ${duration(size.low)} to ${duration(size.high)}`) : null,
    size.fitted > 0 ? h("div", {class: "muted"}, `The fit gives ${duration(size.fitted)}`) : null,
  ];
}

function loadChart(kinds, sizes, unit) {
  const drawn = kinds.filter(({name}) => sizes.some((size) => size.kind === name));
  const fits = drawn.map(({name}) => [name, fittedPoints(sizes.filter(({kind}) => kind === name), unit)])
    .filter(([, points]) => points.length > 1);
  const across = axisOf(sizes.map((size) => size[unit]));
  const up = axisOf(sizes.map((size) => size.median));
  const y = up.place(LOAD_CHART_HEIGHT - MARGIN.bottom, MARGIN.top);
  const most = Math.max(...sizes.map((size) => size.count));

  function draw(width) {
    const x = across.place(MARGIN.left, width - MARGIN.right);
    const dot = (size) => svg("circle", {class: `dot ${kindTone(kinds, size.kind)}`, cx: x(size[unit]),
      cy: y(size.median), r: 3 + 7 * Math.sqrt(size.count / most), mouseleave: hideTooltip,
      mousemove: (event) => showTooltip(event.clientX, event.clientY, sizeTooltip(size))});
    const line = ([name, points]) => svg("path", {class: `line fit ${kindTone(kinds, name)}`,
      d: `M${filledIn(points).map(([size, time]) => [x(size), y(time)]).join("L")}`});
    const every = Math.ceil(across.ticks.length / Math.max(1, Math.floor(width / 80)));
    const tick = (value, i) => i % every ? null : svg("text",
      {class: "tick", x: x(value), y: LOAD_CHART_HEIGHT - 7, "text-anchor": "middle"}, amount(value));
    return [valueAxis(up.range, y, width, duration, up.ticks), across.ticks.map(tick),
      [...sizes].sort((a, b) => b.count - a.count).map(dot), fits.map(line)];
  }

  const title = `Step time against ${SIZE_UNITS[unit]}`;
  const scales = [across.logarithmic && SIZE_UNITS[unit], up.logarithmic && "time"].filter(Boolean);
  return section(`load-${unit}`, title, scales.length ? `${scales.join(" and ")} on a log scale` : null,
    responsive({class: "chart", role: "img", "aria-label": title}, LOAD_CHART_HEIGHT, draw),
    h("p", {class: "legend"}, drawn.map(({name}) => kindLabel(kinds, name))),
    note("A dot is the median step of one size, and is larger for more steps. ",
      fits.length ?
        ["A line is a kind's fit, whose costs ", h("code", null, "report --by load"), " gives."] : null,
      unit === "blocks" ? "No mark gives these steps a size, so their kernels' blocks stand in." : null));
}

// One chart for each unit in which the steps of some kind differ.
function loadSection({kinds, sizes}) {
  const units = Object.keys(SIZE_UNITS);
  return units.map((unit) => {
    const own = sizes.filter((size) => units.find((one) => size[one]) === unit);
    const varies = own.some((a) => own.some((b) => a.kind === b.kind && a[unit] !== b[unit]));
    return varies ? loadChart(kinds, own, unit) : null;
  });
}
