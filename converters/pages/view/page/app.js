// Reads one run, and says which view each address names.
/* global h, note, link, pageData, startPage, tabBar, currentRoute, moment, overviewView, timelineView,
   modulesView, flameView, ranksView, kernelsView, kernelView, kernelSearchText */
"use strict";

function readRun() {
  const run = pageData();
  run.kernels.forEach((kernel) => Object.assign(kernel, {key: kernel.name, short: kernel.short_name}));
  for (const referrer of [...run.stacks, ...run.events]) {
    referrer.kernel = run.kernels[referrer.track];
  }
  return run;
}

function kernelAddress(kernel) {
  return link("kernel", {k: kernel.short});
}

const RUN = readRun();
const TABS = [
  {view: "", title: "Overview", draw: overviewView},
  {view: "timeline", title: "Timeline", draw: timelineView},
  {view: "modules", title: "Modules", draw: modulesView},
  {view: "flame", title: "Flame graph", draw: (run) => flameView(run, null, kernelAddress)},
  {view: "kernels", title: "Kernels", draw: kernelsView},
  ...RUN.ranks.length > 1 ? [{view: "ranks", title: "Ranks", draw: (run) => ranksView(run.ranks)}] : [],
];

function resolveView() {
  const {view, parameters} = currentRoute();
  const tab = TABS.find((one) => one.view === view);
  const kernel = view === "kernel" && RUN.kernels.find((one) => one.short === parameters.get("k"));
  if (kernel) {
    return {crumbs: [["Kernels", link("kernels")], [kernel.short, null]], content: kernelView(RUN, kernel)};
  }
  return {crumbs: [], content: [
    h("h1", null, RUN.command),
    h("p", {class: "lead"},
      [RUN.run && `run ${RUN.run}`, moment(RUN.time), RUN.gpu].filter(Boolean).join(" \u00b7 ")),
    tabBar(TABS, tab, (one) => link(one.view)),
    tab ? tab.draw(RUN) : note("This run has nothing at that address."),
  ]};
}

startPage({
  title: RUN.command,
  resolveView,
  keys: [
    ["u", () => location.assign(link(currentRoute().view === "kernel" ? "kernels" : ""))],
    ...TABS.map((tab, i) => [String(i + 1), () => location.assign(link(tab.view))]),
  ],
  searchHint: "Search kernels, lines, modules",
  searchEntries: () => RUN.kernels.map((kernel) =>
    ({label: kernel.short, detail: "kernel", text: kernelSearchText(kernel), href: kernelAddress(kernel)})),
});
