// Turns a timeline's data into the rows that are drawn. A row has a label, and slices {start, end, event}.
/* exported timelineRows, eventName */
"use strict";

const MODULE_DEPTH = 6;
const LANE_TITLES = {python: "Python", nvtx: "NVTX", calls: "waits", launches: "launches"};

function eventName(event) {
  return event.kernel ? event.kernel.short : event.name;
}

function laneSlices(run, {kind, slices: numbers}) {
  const slices = [];
  for (let i = 0; i < numbers.length; i += 3) {
    const slice = {start: numbers[i], end: numbers[i] + numbers[i + 1], event: run.events[numbers[i + 2]]};
    const last = slices[slices.length - 1];
    // Samples in a row that found the same place are one stay there.
    if (kind === "python" && last && last.event === slice.event &&
      slice.start - last.end < numbers[i + 1] * 1.5) {
      last.end = slice.end;
    } else {
      slices.push(slice);
    }
  }
  return slices;
}

// One row for each depth. Kernels in a row that share a scope, and all around it, are one slice, unless the
// stream rests for longer than longestGap between them.
function moduleRows(kernels, longestGap) {
  const rows = [];
  let open = [];
  for (const {start, end, event} of kernels.filter((slice) => slice.event.tone === "kernel")) {
    const scopes = (event.scopes || []).slice(0, MODULE_DEPTH);
    open = open.length && start - open[0].end > longestGap ? [] : open;
    const shared = scopes.findIndex((name, depth) => !open[depth] || open[depth].path !== name);
    open = open.slice(0, shared < 0 ? scopes.length : shared);
    scopes.slice(open.length).forEach((path) => {
      const depth = open.length;
      const outer = `${depth > 1 ? scopes[depth - 1] : ""}.`;
      const name = path.startsWith(outer) ? path.slice(outer.length) : path;
      open.push({start, path, event: {tone: "context", name, detail: path, inferred: event.inferred}});
      rows[depth] = rows[depth] || {label: depth ? "" : "modules", slices: []};
      rows[depth].slices.push(open[depth]);
    });
    open.forEach((slice) => Object.assign(slice, {end}));
  }
  return rows;
}

function timelineRows(run, timeline) {
  return timeline.lanes.flatMap((lane, i) => {
    const before = timeline.lanes[i - 1] || {};
    const isStream = lane.kind === "stream";
    const slices = laneSlices(run, lane);
    const beginsProcess = before.process !== lane.process;
    const beginsOwner = beginsProcess || before.owner !== lane.owner ||
      (before.kind === "stream") !== isStream;
    const owner = `${isStream ? "GPU" : "Thread"} ${lane.owner}`;
    const heading = run.processes.length > 1 ? `${run.processes[lane.process].label}: ${owner}` : owner;
    return [
      ...beginsOwner ? [{heading, slices: []}] : [],
      ...isStream ? moduleRows(slices, (timeline.duration || 1e9) / 20) : [],
      {label: isStream ? `stream ${lane.part}` : LANE_TITLES[lane.kind], slices},
    ];
  });
}
