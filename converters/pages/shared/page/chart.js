// Trend charts, sparklines and histograms, as SVG.
/* global h, svg, showTooltip, hideTooltip, SECONDS_A_DAY, duration, amount, percent, day, moment,
   shortCommit */
/* exported trendChart, responsive, valueAxis, sparkline, histogram */
"use strict";

const MARGIN = {top: 24, right: 18, bottom: 26, left: 68};

function scale(fromLow, fromHigh, toLow, toHigh) {
  const span = fromHigh - fromLow;
  return (value) => toLow + (span > 0 ? (value - fromLow) / span : 0.5) * (toHigh - toLow);
}

function roundTicks(low, high, count) {
  const rough = (high - low) / count;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = magnitude * [1, 2, 5, 10].find((factor) => magnitude * factor >= rough);
  const first = Math.ceil(low / step);
  return Array.from({length: Math.floor(high / step) - first + 1}, (_, i) => (first + i) * step);
}

// The range spans at least a tenth of the values, or a flat series would show its noise as drama.
function valueRange(values) {
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const padding = Math.max((high - low) * 0.12, (high * 0.1 - (high - low)) / 2) || 1;
  return [Math.max(0, low - padding), high + padding];
}

// Draws once the element has a width, and again when that changes.
function responsive(attributes, height, draw) {
  const box = h("div", {...attributes, style: `height:${height}px`});
  new ResizeObserver(() => {
    if (box.clientWidth) {
      box.replaceChildren(svg("svg", {width: box.clientWidth, height}, draw(box.clientWidth)));
    }
  }).observe(box);
  return box;
}

// Where each run lies on the time axis. A pause counts as at least one usual step and at most ten, so
// missing nights show as a gap while bursts of runs stay apart.
function runPositions(runs) {
  const pauses = runs.slice(1).map((run, i) => run.time - runs[i].time);
  const usual = [...pauses].sort((a, b) => a - b)[(pauses.length - 1) >> 1] || 1;
  const positions = [0];
  pauses.forEach((pause, i) => {
    const steps = Math.round(pause / Math.max(usual, SECONDS_A_DAY));
    positions.push(positions[i] + Math.min(10, Math.max(1, steps)));
  });
  return positions;
}

// The line breaks at a missing night and at a run without a value.
function linePath(values, positions, x, y) {
  return values.map((value, i) => {
    if (value === null) {
      return "";
    }
    const joined = i > 0 && values[i - 1] !== null && positions[i] - positions[i - 1] === 1;
    return `${joined ? "L" : "M"}${x(positions[i]).toFixed(1)},${y(value).toFixed(1)}${joined ? "" : "h0"}`;
  }).join("");
}

// Runs that all fall on a day or two are told apart by commit, or else by the time of day.
function runLabels(runs) {
  if (runs[runs.length - 1].time - runs[0].time >= 2 * SECONDS_A_DAY) {
    return runs.map((run) => day(run.time));
  }
  return runs.map((run) => shortCommit(run.commit).slice(0, 12) || moment(run.time).slice(11));
}

function timeAxis(runs, runX, height) {
  let free = -Infinity;
  return runLabels(runs).map((label, i) => {
    if (runX(i) < free) {
      return null;
    }
    free = runX(i) + 96;
    return svg("text", {class: "tick", x: runX(i), y: height - 7, "text-anchor": "middle"}, label);
  });
}

function valueAxis(range, y, width, format, ticks = roundTicks(range[0], range[1], 4)) {
  return ticks.map((tick) => [
    svg("line", {class: "grid", x1: MARGIN.left, x2: width - MARGIN.right, y1: y(tick), y2: y(tick)}),
    svg("text", {class: "tick", x: MARGIN.left - 8, y: y(tick) + 4, "text-anchor": "end"}, format(tick, 4)),
  ]);
}

function markShapes(marks, runX, width, bottom) {
  let free = -Infinity;
  return marks.map((mark) => {
    const x = runX(mark.run);
    const labelWidth = mark.label.length * 6.5;
    const left = Math.min(x - labelWidth / 2, width - labelWidth);
    const labelled = left >= free;
    free = labelled ? left + labelWidth + 8 : free;
    return svg("g", {class: `mark ${mark.tone}`},
      svg("line", {x1: x, x2: x, y1: MARGIN.top - 4, y2: bottom}),
      labelled ? svg("text", {x: left, y: MARGIN.top - 10}, mark.label) : null);
  });
}

function runTooltip(run, text, parts, marks) {
  return [
    h("strong", null, text),
    h("div", {class: "muted"}, moment(run.time), run.commit ? ` \u00b7 ${shortCommit(run.commit)}` : null),
    parts,
    run.problem ? h("div", {class: "worse"}, run.problem) : null,
    marks.map((mark) => h("div", {class: mark.tone}, mark.detail)),
  ];
}

// values has one entry a run. A band is {first, last, center, noise}; a mark is {run, tone, label, detail}.
// Layers, each {label, tone, values}, are stacked as bars in place of the line.
function trendChart({title, runs, values, bands = [], marks = [], layers = [],
  format = duration, height = 240}) {
  const positions = runPositions(runs);
  const present = values.filter((value) => value !== null);
  const edges = bands.flatMap((band) => [band.center - band.noise, band.center + band.noise]);
  const range = present.length ? valueRange(present.concat(edges, layers.length ? 0 : [])) : [0, 1];
  const bottom = height - MARGIN.bottom;
  const y = scale(range[0], range[1], bottom, MARGIN.top);
  const cursor = svg("line", {class: "cursor", y1: MARGIN.top, y2: bottom, visibility: "hidden"});
  let x = null;
  let selected = runs.length - 1;
  const runX = (i) => x(positions[i]);

  function bandShape(band) {
    const left = x(positions[band.first] - 0.5);
    const right = x(positions[band.last] + 0.5);
    const top = y(band.center + band.noise);
    const bandHeight = Math.min(bottom, y(band.center - band.noise)) - top;
    return svg("rect", {class: "band", x: left, width: right - left, y: top, height: bandHeight});
  }

  function point(value, i) {
    if (runs[i].problem) {
      return svg("path", {class: "failed", d: `M${runX(i) - 3.5},${bottom - 9}l7,7m0,-7l-7,7`});
    }
    const roomy = x(1) - x(0) >= 9 && !layers.length;
    return value !== null && roomy ? svg("circle", {class: "point", cx: runX(i), cy: y(value), r: 3}) : null;
  }

  function bars(_, i) {
    const width = Math.min(48, Math.max(1, 0.75 * (x(1) - x(0))));
    let top = 0;
    return layers.filter((layer) => layer.values[i]).map(({tone, values: {[i]: part}}) =>
      svg("rect", {class: `layer ${tone}`, x: runX(i) - width / 2, width, y: y(top += part),
        height: y(0) - y(part)}));
  }

  function draw(width) {
    x = scale(-0.5, positions[positions.length - 1] + 0.5, MARGIN.left, width - MARGIN.right);
    return [
      present.length ? valueAxis(range, y, width, format) : null,
      timeAxis(runs, runX, height),
      bands.map(bandShape),
      markShapes(marks, runX, width, bottom),
      layers.length ? runs.map(bars) : svg("path", {class: "line", d: linePath(values, positions, x, y)}),
      values.map(point),
      cursor,
    ];
  }

  function select(i) {
    if (!x) {
      return;
    }
    selected = Math.max(0, Math.min(runs.length - 1, i));
    const value = values[selected];
    const origin = box.getBoundingClientRect();
    cursor.setAttribute("transform", `translate(${runX(selected)})`);
    cursor.setAttribute("visibility", "visible");
    const parts = layers.map((layer) => h("div", null, `${layer.label} ${format(layer.values[selected])}`));
    showTooltip(origin.left + runX(selected), origin.top + MARGIN.top, runTooltip(runs[selected],
      value === null ? "No value" : format(value, 4), parts, marks.filter((mark) => mark.run === selected)));
  }

  function pointAt(event) {
    const distance = (i) => Math.abs(runX(i) - (event.clientX - box.getBoundingClientRect().left));
    select(x ? runs.reduce((best, _, i) => distance(i) < distance(best) ? i : best, 0) : 0);
  }

  function step(event) {
    const target = {ArrowLeft: selected - 1, ArrowRight: selected + 1, Home: 0, End: Infinity}[event.key];
    if (target !== undefined) {
      event.preventDefault();
      select(target);
    }
  }

  function leave() {
    cursor.setAttribute("visibility", "hidden");
    hideTooltip();
  }

  const box = responsive({class: "chart", tabindex: 0, role: "img", "aria-label": title, mousemove: pointAt,
    keydown: step, focus: () => select(selected), mouseleave: leave, blur: leave}, height, draw);
  return box;
}

const SPARKLINE_RUNS = 60;

// The newest runs, or those from a little before marked.
function sparkline(allValues, {width = 110, height = 24, marked = null, tone = ""} = {}) {
  const newest = allValues.length - SPARKLINE_RUNS;
  const start = Math.max(0, marked === null ? newest : Math.min(newest, marked - SPARKLINE_RUNS / 3));
  const values = allValues.slice(start);
  const present = values.filter((value) => value !== null);
  if (!present.length) {
    return null;
  }
  const x = scale(0, values.length - 1, 4, width - 4);
  const y = scale(...valueRange(present), height - 2, 2);
  const points = values.flatMap((value, i) =>
    value === null ? [] : `${x(i).toFixed(1)},${y(value).toFixed(1)}`);
  const dotted = marked !== null && allValues[marked] !== null;
  return svg("svg", {class: `sparkline ${tone}`, width, height, "aria-hidden": "true"},
    svg("path", {class: "line", d: `M${points.join("L")}h0`}),
    dotted ? svg("circle", {cx: x(marked - start), cy: y(allValues[marked]), r: 3}) : null);
}

const HISTOGRAM_BINS = 48;

// The shortest duration in a bucket, as proto/summary.proto numbers them.
function bucketStart(index) {
  const shift = Math.max(0, Math.floor(index / 64) - 1);
  return (index - 64 * shift) * 2 ** shift;
}

// A series is {label, tone, buckets: [[index, count]]} in rising order. Heights are shares of its own count.
function histogram(series, height = 200) {
  const low = Math.max(0, Math.min(...series.map((one) => one.buckets[0][0])) - 4);
  const high = Math.max(...series.map((one) => one.buckets[one.buckets.length - 1][0])) + 5;
  // A whole number of buckets to each bin keeps every count exact.
  const stride = Math.ceil((high - low) / HISTOGRAM_BINS);
  const binCount = Math.ceil((high - low) / stride);
  const edge = (bin) => bucketStart(low + bin * stride);
  const binned = series.map((one) => {
    const counts = new Array(binCount).fill(0);
    for (const [index, count] of one.buckets) {
      counts[Math.floor((index - low) / stride)] += count;
    }
    return {...one, counts, total: counts.reduce((sum, count) => sum + count)};
  });
  const peak = Math.max(...binned.flatMap((one) => one.counts.map((count) => count / one.total)));
  const bottom = height - MARGIN.bottom;
  const y = scale(0, peak, bottom, 8);

  function draw(width) {
    const x = scale(0, binCount, MARGIN.left, width - MARGIN.right);
    const bar = (one, count, bin) => {
      const top = Math.min(bottom - 2, y(count / one.total));
      const describe = (event) => showTooltip(event.clientX, event.clientY,
        h("strong", null, `${duration(edge(bin))} to ${duration(edge(bin + 1))}`),
        h("div", null, `${one.label}: ${amount(count)} of ${amount(one.total)}`));
      return svg("rect", {class: `bin ${one.tone}`, x: x(bin), y: top, width: Math.max(1, x(1) - x(0) - 1),
        height: bottom - top, mousemove: describe, mouseleave: hideTooltip});
    };
    const every = Math.ceil(binCount / Math.max(1, Math.floor(width / 110)));
    const tick = (bin) => svg("text", {class: "tick", x: x(bin), y: height - 7, "text-anchor": "middle"},
      duration(edge(bin)));
    return [
      valueAxis([0, peak], y, width, percent),
      binned.map((one) => one.counts.map((count, bin) => count ? bar(one, count, bin) : null)),
      binned[0].counts.map((_, bin) => bin % every === 0 ? tick(bin) : null),
    ];
  }

  return [
    responsive({class: "chart", role: "img", "aria-label": "Distribution of durations"}, height, draw),
    h("p", {class: "legend"}, series.map((one) => h("span", {class: one.tone}, one.label))),
  ];
}
