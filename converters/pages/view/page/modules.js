// The module tree, with the forward and backward passes side by side, and the operators.
/* global h, section, note, table, meter, figureColumn, textLines, kernelAddress, ABSENT, duration, amount,
   percent */
/* exported modulesView, rateColumn */
"use strict";

const PHASE_TITLES = {forward: "Forward", recomputation: "Recomputed", backward: "Backward"};
// A module with less of the time starts folded.
const OPEN_SHARE = 0.1;

function rateText({rate}) {
  if (!rate) {
    return ABSENT;
  }
  return `${amount(rate.per_s / 1e12)} ${rate.limit === "memory" ? "TB/s" : "TFLOP/s"}` +
    (rate.cached ? ", from the L2 cache" :
      rate.of_peak ? `, ${Math.round(100 * rate.of_peak)}% of peak` : "");
}

function rateColumn() {
  return {title: "Derived rate", numeric: true, cell: rateText};
}

function effortColumns(rows) {
  const phases = Object.keys(PHASE_TITLES).filter((phase) => rows.some((row) => row.phase_ns[phase]));
  return [
    ...phases.map((phase) =>
      figureColumn(PHASE_TITLES[phase], (row) => row.phase_ns[phase] || null, duration)),
    figureColumn("Total", (row) => row.total_ns, duration),
    figureColumn("Share", (row) => row.share, (share) => meter(share, percent(share))),
    rateColumn(),
  ];
}

function moduleTree(roots) {
  const box = h("div");
  const isOpen = (node) => node.open ?? node.share >= OPEN_SHARE;
  const visible = (nodes, depth) => nodes.flatMap((node) =>
    [Object.assign(node, {depth}), ...isOpen(node) ? visible(node.children, depth + 1) : []]);

  function toggle(node) {
    node.open = !isOpen(node);
    draw();
    node.button.focus();
  }

  function label(node) {
    const kind = [node.layers > 1 && `${node.layers} \u00d7`, node.class].filter(Boolean).join(" ");
    node.button = node.children.length ? h("button", {type: "button", class: "fold", "aria-label": node.path,
      "aria-expanded": String(isOpen(node)), click: () => toggle(node)}) : h("span", {class: "fold"});
    return h("span", {style: `padding-left:${16 * node.depth}px`},
      node.button, h("code", null, node.name), " ", h("span", {class: "muted"}, kind));
  }

  function draw() {
    // Sorting would part children from their parents.
    const figures = effortColumns(roots).map((column) => ({...column, value: null}));
    box.replaceChildren(h("div", null, table({id: "modules", rows: visible(roots, 0), sort: "", pageRows: 500,
      columns: [{title: "Module", wide: true, cell: label}, ...figures]})));
  }

  draw();
  return box;
}

function operatorTable(run) {
  const kernels = new Map(run.kernels.map((kernel) => [kernel.name, kernel]));
  const name = (row) => row.operator || (kernels.get(row.kernel) || {short: row.kernel}).short;
  const label = (row) => {
    const kernel = kernels.get(row.kernel || row.kernels[0].name);
    const detail = row.kernel ? row.fused_operators.join(", ") : row.shapes[0].inputs.join(" ");
    return [h(kernel ? "a" : "code", kernel && {class: "name row", href: kernelAddress(kernel)}, name(row)),
      h("code", {class: "source"}, detail)];
  };
  return table({id: "operators", rows: run.op.rows, sort: "-Total", searchText: name, pageRows: 20, columns: [
    {title: "Operator, and its largest shapes", wide: true, value: name, cell: label},
    figureColumn("Calls", (row) => row.calls, amount),
    ...effortColumns(run.op.rows),
  ]});
}

function modulesView(run) {
  const tooLarge = () => note("There are too many for this page. tpagent report lists them.");
  if (!run.stacks_of) {
    return section("modules", "Modules", null, textLines(run.texts.operators));
  }
  const [basis, peaks] = run.texts.operators.split("\n");
  return [
    section("modules", "Modules", basis, run.module.rows ? moduleTree(run.module.rows) : tooLarge()),
    section("operators", "Operators", null, run.op.rows ? operatorTable(run) : tooLarge(), note(peaks)),
  ];
}
