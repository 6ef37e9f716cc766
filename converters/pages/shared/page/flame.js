// GPU time by call stack, outermost frame on top.
/* global h, section, note, showTooltip, hideTooltip, duration, percent, currentRoute, remember, matchesAll,
   baseName */
/* exported flameView */
"use strict";

const FLAME_ROW = 22;
const FLAME_MIN_SHARE = 0.002;
const FLAME_CHILDREN = 40;
const FLAME_LEVELS = [
  ["own", "Your code", ["user", "context"]],
  ["all", "All frames", ["user", "context", "library", "native"]],
];
const FLAME_LEGEND = [
  ["user", "Your code"], ["context", "Phase, module, operator"], ["library", "Python library"],
  ["native", "Native"], ["kernel", "Kernel"],
];

// A stack that has no frame of the chosen kinds keeps all of its frames.
function flameTree(profile, kinds) {
  const root = {frame: {name: "All GPU time", kind: "root"}, time: 0, parent: null, children: new Map()};
  for (const stack of profile.stacks) {
    const all = stack.frames.map((index) => profile.frames[index]);
    const chosen = all.filter((frame) => kinds.includes(frame.kind));
    const {kernel} = stack;
    let node = root;
    root.time += stack.time;
    for (const frame of [...(chosen.length ? chosen : all), {name: kernel.short, kind: "kernel", kernel}]) {
      const key = frame.kernel ? frame.kernel.key : `${frame.name} ${frame.file}:${frame.line}`;
      if (!node.children.has(key)) {
        node.children.set(key, {key, frame, time: 0, parent: node, children: new Map()});
      }
      node = node.children.get(key);
      node.time += stack.time;
    }
  }
  gatherSmallest(root);
  return root;
}

// Slivers can be neither read nor chosen, so the smallest children share one frame that opens when zoomed.
function gatherSmallest(node) {
  const smallest = childrenByTime(node).slice(FLAME_CHILDREN);
  if (smallest.length > 1) {
    const frame = {name: `${smallest.length} smaller`, kind: "rest"};
    const rest = {key: frame, frame, time: 0, parent: node, children: new Map()};
    for (const child of smallest) {
      node.children.delete(child.key);
      rest.children.set(child.key, child);
      rest.time += child.time;
      child.parent = rest;
    }
    node.children.set(rest.key, rest);
  }
  node.children.forEach(gatherSmallest);
}

function frameLabel(frame) {
  return frame.line ? `${frame.name} (${baseName(frame.file)}:${frame.line})` : frame.name;
}

function childrenByTime(node) {
  const weight = (child) => child.frame.kind === "rest" ? -1 : child.time;
  return [...node.children.values()].sort((a, b) => weight(b) - weight(a));
}

function ancestry(node) {
  return node ? [...ancestry(node.parent), node] : [];
}

// The address holds the zoom as the place of each frame among its siblings.
function zoomPath(node) {
  return ancestry(node).slice(1).map((step) => childrenByTime(step.parent).indexOf(step)).join(".");
}

function followZoomPath(root, path) {
  const places = path ? path.split(".") : [];
  return places.reduce((node, place) => childrenByTime(node)[Number(place)] || node, root);
}

// profile has stacks, each with its kernel, and frames.
function flameView(profile, hint, kernelAddress) {
  if (!profile.stacks.length) {
    return section("flame", "GPU time by stack", null, note("No kernel run was timed."));
  }
  const {parameters} = currentRoute();
  const graph = h("div", {class: "flame", mouseleave: hideTooltip});
  const status = h("span", {class: "muted", role: "status"});
  let level = FLAME_LEVELS.find(([id]) => id === parameters.get("frames")) || FLAME_LEVELS[0];
  let root = flameTree(profile, level[2]);
  let focus = followZoomPath(root, parameters.get("zoom"));
  let query = parameters.get("highlight") || "";

  const highlighted = (node) => Boolean(query) && matchesAll(frameLabel(node.frame), query);
  const highlightedTime = (node) => highlighted(node) ? node.time :
    childrenByTime(node).reduce((sum, child) => sum + highlightedTime(child), 0);

  function zoom(node) {
    focus = node;
    remember("zoom", zoomPath(node));
    draw();
    graph.children[ancestry(node).length - 1].focus();
  }

  function box(node, depth, left, width) {
    const {frame} = node;
    const share = `${duration(node.time)} \u00b7 ${percent(node.time / root.time)}`;
    const describe = (x, y) => showTooltip(x, y, h("strong", null, frame.name), h("div", null, share),
      frame.file ? h("div", {class: "muted"}, frame.file, frame.line ? `:${frame.line}` : null) : null,
      frame.source ? h("code", null, frame.source) : null);
    const action = frame.kernel ? {href: kernelAddress(frame.kernel)} :
      {type: "button", click: () => zoom(node)};
    return h(frame.kernel ? "a" : "button", {
      ...action,
      class: `frame ${frame.kind}${highlighted(node) ? " highlighted" : ""}`,
      style: `top:${depth * FLAME_ROW}px;left:${100 * left}%;width:${100 * width}%`,
      "aria-label": `${frameLabel(frame)}, ${share}`,
      mousemove: (event) => describe(event.clientX, event.clientY),
    }, h("span", null, frameLabel(frame)));
  }

  function draw() {
    const above = ancestry(focus.parent);
    const boxes = above.map((node, depth) => box(node, depth, 0, 1));
    let rows = 0;
    const place = (node, depth, left) => {
      boxes.push(box(node, depth, left, node.time / focus.time));
      rows = Math.max(rows, depth + 1);
      let start = left;
      for (const child of node.frame.kind === "rest" && node !== focus ? [] : childrenByTime(node)) {
        if (child.time / focus.time >= FLAME_MIN_SHARE) {
          place(child, depth + 1, start);
        }
        start += child.time / focus.time;
      }
    };
    place(focus, above.length, 0);
    graph.replaceChildren(...boxes);
    graph.style.height = `${rows * FLAME_ROW}px`;
    status.textContent = query ? `${percent(highlightedTime(root) / root.time)} of GPU time matches` : "";
  }

  function choose(chosen) {
    level = chosen;
    root = flameTree(profile, level[2]);
    focus = root;
    remember("frames", level[0]);
    remember("zoom", "");
    draw();
  }

  function highlight(event) {
    query = event.target.value;
    remember("highlight", query);
    draw();
  }

  draw();
  return section("flame", "GPU time by stack", [profile.stacks_of, hint].filter(Boolean).join(", "),
    h("div", {class: "controls"},
      FLAME_LEVELS.map((one) => h("label", null,
        h("input", {type: "radio", name: "frames", checked: one === level, change: () => choose(one)}),
        one[1])),
      h("input", {type: "search", class: "filter", placeholder: "Highlight", "aria-label": "Highlight frames",
        value: query, input: highlight}),
      status),
    graph,
    h("p", {class: "legend"}, FLAME_LEGEND.map(([kind, label]) => h("span", {class: kind}, label)),
      "Choose a frame to zoom, a kernel to open it."));
}
