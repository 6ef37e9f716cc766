// The list of kernels, and a kernel's page.
/* global h, section, note, badge, table, meter, figureColumn, rateColumn, kernelAddress, slowLinesSection,
   codeSection, baseSection, baseName, duration, amount, percent, signedPercent, plural */
/* exported kernelsView, kernelTable, kernelView, kernelSearchText */
"use strict";

function placeText(line) {
  return line.line ? `${line.function} (${baseName(line.file)}:${line.line})` : line.function;
}

function kernelSearchText(kernel) {
  const lines = [...kernel.places, ...kernel.operators].map((row) => row.line).filter(Boolean);
  return [kernel.name, ...lines.map(placeText),
    ...kernel.operators.flatMap((row) => [row.module, row.operator])].join(" ");
}

function shareColumn() {
  return figureColumn("Share", (row) => row.share, (share) => meter(share, percent(share)));
}

function kernelTable(kernels, searchText) {
  const change = ({base, p50_ns: median}) => base && base.p50_ns ? median / base.p50_ns - 1 : null;
  const label = (kernel) => {
    const [asker] = kernel.operators;
    return [h("a", {class: "name row", href: kernelAddress(kernel)}, kernel.short),
      asker ? h("span", {class: "source"}, [asker.module, asker.operator].filter(Boolean).join(" ")) : null];
  };
  return table({id: "kernels", rows: kernels, sort: "-GPU time", searchText, columns: [
    {title: "Kernel", wide: true, value: (kernel) => kernel.short, cell: label},
    figureColumn("GPU time", (kernel) => kernel.total_ns, duration),
    shareColumn(),
    figureColumn("Runs", (kernel) => kernel.count, amount),
    figureColumn("Median", (kernel) => kernel.p50_ns, duration),
    ...kernels.some((kernel) => kernel.base) ? [figureColumn("Against base", change, signedPercent)] : [],
  ]});
}

function kernelsView(run) {
  return section("kernels", "Kernels", "the whole run, warm-up included",
    run.kernels.length ? kernelTable(run.kernels, kernelSearchText) : note("No kernel run was recorded."),
    run.other_kernels ? note(`${plural(run.other_kernels, "smaller kernel")} found no room on this page. `,
      "tpagent kernel shows them.") : null);
}

function factList(facts) {
  return Object.entries(facts).map(([name, value]) =>
    [h("span", {class: "fact"}, h("span", {class: "muted"}, name), " ", h("code", null, value)), " "]);
}

function placeCell(line, callers = [], library = null) {
  return line ? [h("code", {title: line.file}, placeText(line)),
    line.source ? h("code", {class: "source"}, line.source) : null,
    library ? h("span", {class: "source", title: library.file}, `most in ${placeText(library)}`) : null,
    callers.length ? h("span", {class: "source"}, `from ${callers.map(placeText).join(", from ")}`) : null,
  ] : h("span", {class: "muted"}, "Not recorded");
}

function runTable(id, title, rows, describe) {
  return table({id, rows, sort: "-Share", pageRows: 8, columns: [
    {title, wide: true, cell: describe},
    shareColumn(),
    figureColumn("Runs", (row) => row.count, amount),
    figureColumn("Median", (row) => row.p50_ns, duration),
  ]});
}

function operatorsSection(run, kernel) {
  const asker = (row) => [h("code", null, [row.module, row.operator].filter(Boolean).join(" ")), " ",
    row.phase ? badge("", row.phase) : null, h("code", {class: "source"}, row.inputs)];
  const lines = (row) => row.fused_lines.length ? row.fused_lines.map(({place, source}) =>
    [h("code", null, baseName(place)), h("code", {class: "source"}, source)]) : placeCell(row.line);
  return kernel.operators.length ? section("operators", "Asked for by", `in ${run.stacks_of}`,
    table({id: "operators", rows: kernel.operators, sort: "-Time", pageRows: 8, columns: [
      {title: "Module and operator", wide: true, cell: asker},
      {title: "Line", wide: true, cell: lines},
      figureColumn("Time", (row) => row.total_ns, duration),
      rateColumn(),
    ]})) : null;
}

function trialsSection({trials}) {
  return trials.length ? section("trials", "Autotune trials", null,
    table({id: "trials", rows: trials, sort: "", pageRows: 12, columns: [
      {title: "Configuration", wide: true,
        cell: (trial) => [factList(trial.options), trial.winner ? badge("better", "winner") : null]},
      {title: "For", wide: true, cell: (trial) => factList(trial.tensors)},
      figureColumn("Runs", (trial) => trial.count, amount),
      figureColumn("Median", (trial) => trial.p50_ns, duration),
    ]})) : null;
}

function kernelView(run, kernel) {
  const tile = (label, text) => h("div", {class: "card"}, h("dt", null, label), h("dd", null, text));
  const sentences = [kernel.rate, kernel.occupancy.text, kernel.samples_remark].filter(Boolean);
  return [
    h("h1", {class: "name"}, kernel.short),
    h("div", {class: "lead"}, kernel.name === kernel.short ? null :
      h("details", null, h("summary", null, "Full name"), h("code", {class: "full-name"}, kernel.name))),
    h("dl", {class: "tiles"}, tile("GPU time", duration(kernel.total_ns)),
      tile("Share", percent(kernel.share)),
      tile("Runs", amount(kernel.count)), tile("Median", duration(kernel.p50_ns)),
      tile("99th percentile", duration(kernel.p99_ns)),
      tile("Occupancy at most", percent(kernel.occupancy.share))),
    sentences.length ? h("div", {id: "verdict", class: "card"},
      sentences.map((sentence) => h("p", {class: "text"}, sentence))) : null,
    slowLinesSection(kernel),
    run.has_base && baseSection(kernel),
    codeSection(kernel),
    operatorsSection(run, kernel),
    h("div", {class: "columns"},
      section("places", "Launched from", null,
        runTable("places", "Line", kernel.places,
          (row) => placeCell(row.line, row.stack.slice(1, 4), row.library))),
      section("shapes", "Shapes", null,
        runTable("shapes", "Shape", kernel.shapes, (row) => factList(row.shape)))),
    trialsSection(kernel),
    section("build", "Compiled as", "the build that took the most time", factList(kernel.build)),
    section("ncu", "Hardware counters", "add the program's arguments", h("pre", null, kernel.ncu)),
  ];
}
