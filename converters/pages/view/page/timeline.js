// A step's timeline, on a canvas that zooms and pans.
/* global h, section, note, link, currentRoute, showTooltip, hideTooltip, roundTicks, timelineRows, eventName,
   kernelAddress, duration, plural, loadText */
/* exported timelineView */
"use strict";

const ROW_HEIGHT = 20;
const AXIS_HEIGHT = 22;
const LABEL_WIDTH = 84;
const SHORTEST_SPAN_NS = 1000;
const TIMELINE_TITLES = {typical: "A typical step", slowest: "The slowest step", start: "The run"};
const TIMELINE_LEGEND = [
  ["user", "Python, sampled"], ["library", "NVTX"], ["idle", "The host waits"],
    ["context", "Phase and module"],
  ["kernel", "Kernel"], ["copy", "Copy"],
];

// From the step's start on the host to its end on the GPU. Host activity that outlasts it is cut off.
function timelineExtent(timeline, rows) {
  const slices = rows.flatMap((row) => row.slices);
  const onGpu = slices.filter(({event}) => event.tone === "kernel" || event.tone === "copy");
  const first = timeline.duration ? 0 : onGpu.reduce((least, {start}) => Math.min(least, start), Infinity);
  const last = onGpu.reduce((most, {end}) => Math.max(most, end),
    timeline.duration ? timeline.begins + timeline.duration : 0);
  const low = Number.isFinite(first) ? first : 0;
  return [low, Math.max(low + SHORTEST_SPAN_NS, Math.min(last, timeline.cut ?? Infinity))];
}

function paintRow(pen, color, row, top, x, width) {
  // Many slices can share a pixel, and only the first of them is drawn.
  let painted = -Infinity;
  for (const {start, end, event} of row.slices) {
    const left = Math.max(LABEL_WIDTH, x(start));
    const right = Math.min(width, x(end));
    if (right < left || Math.max(right, left + 1) <= painted + 0.5) {
      continue;
    }
    painted = Math.max(right, left + 1);
    pen.fillStyle = color(event.tone === "launch" ? "kernel" : event.tone);
    pen.fillRect(left, top + 1, Math.max(1, right - left - (right - left > 4)), ROW_HEIGHT - 2);
    const letters = Math.floor((right - left - 8) / 6.7);
    if (letters >= 3) {
      const name = eventName(event);
      pen.fillStyle = color("text");
      pen.fillText(name.length > letters ? `${name.slice(0, letters - 1)}\u2026` : name, left + 4, top + 14);
    }
  }
}

function paintTimeline(canvas, timeline, rows, [low, high]) {
  const {clientWidth: width, clientHeight: height} = canvas;
  const style = getComputedStyle(canvas);
  const colors = new Map();
  const color = (name) => colors.get(name) ?? colors.set(name, style.getPropertyValue(`--${name}`)).get(name);
  const x = (ns) => LABEL_WIDTH + (ns - low) / (high - low) * (width - LABEL_WIDTH);
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${color("mono")}`;
  if (timeline.duration) {
    const [left, right] = [timeline.begins, timeline.begins + timeline.duration].map(x);
    pen.fillStyle = color("inset");
    pen.fillRect(LABEL_WIDTH, AXIS_HEIGHT, Math.max(0, Math.min(left, width) - LABEL_WIDTH), height);
    pen.fillRect(Math.max(LABEL_WIDTH, right), AXIS_HEIGHT, width, height);
  }
  const digits = 3 + Math.max(0, Math.floor(Math.log10(high / (high - low))));
  for (const tick of roundTicks(low, high, Math.max(2, width / 130))) {
    pen.fillStyle = color("border");
    pen.fillRect(x(tick), 4, 1, height);
    pen.fillStyle = color("muted");
    pen.fillText(duration(tick, digits), x(tick) + 4, 14);
  }
  rows.forEach((row, i) => {
    const top = AXIS_HEIGHT + i * ROW_HEIGHT;
    pen.fillStyle = color(row.heading ? "text" : "muted");
    pen.fillText(row.heading || row.label, row.heading ? 0 : 8, top + 14);
    paintRow(pen, color, row, top, x, width);
  });
}

function sliceTooltip({start, end, event}) {
  const context = [...(event.scopes || []).filter((_, i, all) => !i || i === all.length - 1), event.operator];
  const lines = [event.detail, context.filter(Boolean).join(" \u00b7 "), event.place,
    event.inferred && "Its module is inferred from a sampled step."];
  return [h("strong", null, eventName(event)),
    h("div", null, end > start ? `${duration(end - start)} at ` : "launched at ", duration(start, 5)),
    lines.filter(Boolean).map((line) => h("div", {class: "muted"}, line))];
}

function timelineChart(run, timeline) {
  const rows = timelineRows(run, timeline);
  const whole = timelineExtent(timeline, rows);
  const status = h("span", {class: "muted", role: "status"});
  let shown = whole;
  let drag = null;

  const span = () => shown[1] - shown[0];
  const nsPerPixel = () => span() / (canvas.clientWidth - LABEL_WIDTH);
  const timeAt = (event) => shown[0] + (event.offsetX - LABEL_WIDTH) * nsPerPixel();

  function show(low, length) {
    const start = Math.max(whole[0], Math.min(low, whole[1] - length));
    shown = [start, start + length];
    status.textContent = `${duration(length)} from ${duration(start, 5)}`;
    paintTimeline(canvas, timeline, rows, shown);
  }

  function zoom(factor, center = shown[0] + span() / 2) {
    const length = Math.max(SHORTEST_SPAN_NS, Math.min(whole[1] - whole[0], span() * factor));
    show(center - (center - shown[0]) * length / span(), length);
  }

  function sliceAt(event) {
    const row = rows[Math.floor((event.offsetY - AXIS_HEIGHT) / ROW_HEIGHT)];
    const time = timeAt(event);
    const within = (slack) => row.slices.find(({start, end}) => start - slack <= time && time <= end + slack);
    return row && event.offsetX >= LABEL_WIDTH ? within(0) || within(2 * nsPerPixel()) : null;
  }

  function pointermove(event) {
    if (drag && event.buttons) {
      drag.moved = drag.moved || Math.abs(event.clientX - drag.x) > 3;
      show(drag.low - (event.clientX - drag.x) * nsPerPixel(), span());
    }
    const slice = !event.buttons && sliceAt(event);
    canvas.style.cursor = slice && slice.event.kernel ? "pointer" : "";
    return slice ? showTooltip(event.clientX, event.clientY, sliceTooltip(slice)) : hideTooltip();
  }

  function click(event) {
    const slice = drag && !drag.moved && sliceAt(event);
    if (slice && slice.event.kernel) {
      location.assign(kernelAddress(slice.event.kernel));
    } else if (slice && slice.end > slice.start) {
      const length =
        Math.min(whole[1] - whole[0], Math.max(SHORTEST_SPAN_NS, 1.2 * (slice.end - slice.start)));
      show((slice.start + slice.end - length) / 2, length);
    }
  }

  function wheel(event) {
    event.preventDefault();
    zoom(Math.exp(event.deltaY / 300), timeAt(event));
    show(shown[0] + event.deltaX * nsPerPixel(), span());
  }

  function keydown(event) {
    const pan = (steps) => () => show(shown[0] + steps * span() / 5, span());
    const action =
      {ArrowLeft: pan(-1), ArrowRight: pan(1), "+": () => zoom(0.5), "-": () => zoom(2)}[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
  }

  const pointerdown = (event) => {
    drag = {x: event.clientX, low: shown[0], moved: false};
  };
  const canvas = h("canvas", {class: "timeline", tabindex: 0, role: "img",
    "aria-label": TIMELINE_TITLES[timeline.kind], style: `height:${AXIS_HEIGHT + rows.length * ROW_HEIGHT}px`,
    pointerdown, pointermove, click, wheel, keydown, pointerleave: hideTooltip});
  const repaint = () => canvas.clientWidth && show(shown[0], span());
  new ResizeObserver(repaint).observe(canvas);
  new MutationObserver(repaint).observe(document.documentElement, {attributes: true});
  const button = (label, factor) => h("button", {type: "button", click: () => zoom(factor)}, label);
  return [
    h("div", {class: "controls"}, button("Zoom in", 0.5), button("Zoom out", 2), button("Whole", Infinity),
      status),
    canvas,
  ];
}

function timelineView(run) {
  const wanted = currentRoute().parameters.get("show");
  const timeline = run.timelines.find((one) => one.kind === wanted) || run.timelines[0];
  if (!timeline) {
    return section("timeline", "Timeline", null, note("A timeline needs a trace with kernel runs."));
  }
  const other = run.timelines.find((one) => one !== timeline);
  const hint = [
    run.processes.length > 1 ? `${run.processes.find((one) => one.leads).label}: ` : null,
    timeline.duration ? [`step ${timeline.step}`, run.kinds.length > 1 && timeline.step_kind,
      loadText(timeline), duration(timeline.duration)].filter(Boolean).join(", ") :
      "no step was recorded whole",
    other ? [" \u00b7 ", h("a", {href: link("timeline", {show: other.kind})},
      `${TIMELINE_TITLES[other.kind]}, ${duration(other.duration)}`)] : null,
  ];
  return section("timeline", TIMELINE_TITLES[timeline.kind], hint, timelineChart(run, timeline),
    h("p", {class: "legend"}, TIMELINE_LEGEND.map(([tone, label]) => h("span", {class: tone}, label))),
    note("Scroll to zoom and drag to pan. Choose a kernel to open it. ",
      timeline.duration ? "It starts when the host begins the step. In the grey part, the GPU is on other " +
        "steps, not all of which are drawn. " : null,
      "cut" in timeline ? "It has too many events for a page, so only its start is drawn. " : null,
      run.processes.length > 1 ? "Processes are aligned by their wall clocks. " : null,
      run.other_processes ? `Left out: ${plural(run.other_processes, "rank")}; --rank chooses. ` : null));
}
