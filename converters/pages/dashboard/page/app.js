// Reads a history, and says which view each address names.
/* global h, note, link, pageData, startPage, currentRoute, overviewView, workloadView, kernelView,
   kernelSearchText, shortCommit, day, WORKLOAD_TABS, loadChange */
"use strict";

// The reason for which a slower level was accepted, at the change or after it. Else null.
function acceptance({workload: {runs}, run, regression, undone}) {
  const later = runs.slice(run, regression && !undone ? runs.length : run + 1);
  return later.find((one) => one.accepted && one.series === runs[run].series)?.accepted ?? null;
}

// Turns the references of changes and stacks into objects. A change of all kernels has no kernel, and
// neither has one of the step, which alone has findings.
function readData() {
  const data = pageData();
  for (const workload of data.workloads) {
    const kernels = new Map(workload.kernels.map((kernel) => [kernel.track, kernel]));
    for (const referrer of [...workload.changes, ...workload.stacks]) {
      referrer.workload = workload;
      referrer.kernel = kernels.get(referrer.track) || null;
    }
    workload.changes.forEach((change) =>
      Object.assign(change, {load: loadChange(change, data.threshold), accepted: acceptance(change)}));
    const ofStep = workload.changes.filter((change) => change.findings);
    workload.stepChanges = new Map(ofStep.map((change) => [change.run, change]));
  }
  return data;
}

const DATA = readData();

function workloadLink(workload, view = "workload", parameters = {}) {
  return link(view, {w: workload.name, ...parameters});
}

function kernelLink(workload, kernel) {
  return workloadLink(workload, "kernel", {k: kernel.key});
}

function searchEntries(workloads) {
  const pages = workloads.map((workload) =>
    ({label: workload.name, detail: "workload", text: workload.name, href: workloadLink(workload)}));
  const kernels = workloads.flatMap((workload) => workload.kernels.map((kernel) => ({
    label: kernel.short, detail: workload.name, text: kernelSearchText(workload, kernel),
    href: kernelLink(workload, kernel),
  })));
  const commits = workloads.flatMap((workload) => workload.runs.filter((run) => run.commit).map((run) => ({
    label: shortCommit(run.commit), detail: `${workload.name}, ${day(run.time)}`, text: run.commit,
    href: workloadLink(workload, "runs", {"runs.filter": run.commit}),
  })));
  return [...pages, ...kernels, ...commits];
}

function missingView(kind, name) {
  return [
    h("h1", null, "Not in this history"),
    note(`There is no ${kind} named \u201c${name}\u201d. `, h("a", {href: "#/"}, "Go to the overview.")),
  ];
}

function routedWorkload() {
  const name = currentRoute().parameters.get("w");
  return DATA.workloads.find((workload) => workload.name === name);
}

function resolveView() {
  const {view, parameters} = currentRoute();
  const tab = WORKLOAD_TABS.find((one) => one.view === view);
  const workload = routedWorkload();
  if (!tab && view !== "kernel") {
    return {crumbs: [], content: view ? missingView("view", view) : overviewView(DATA)};
  }
  if (!workload) {
    return {crumbs: [], content: missingView("workload", parameters.get("w") || "")};
  }
  const crumbs = [[workload.name, workloadLink(workload)]];
  if (tab) {
    return {crumbs, content: workloadView(workload, tab)};
  }
  const kernel = workload.kernels.find((one) => one.key === parameters.get("k"));
  if (!kernel) {
    return {crumbs, content: missingView("kernel", parameters.get("k") || "")};
  }
  return {crumbs: [...crumbs, [kernel.short, null]], content: kernelView(workload, kernel)};
}

function openTab(tab) {
  if (routedWorkload()) {
    location.hash = workloadLink(routedWorkload(), tab.view);
  }
}

function goUp() {
  const workload = currentRoute().view === "kernel" && routedWorkload();
  location.hash = workload ? workloadLink(workload) : "#/";
}

startPage({
  title: "GPU dashboard",
  resolveView,
  keys: [["u", goUp], ...WORKLOAD_TABS.map((tab, i) => [String(i + 1), () => openTab(tab)])],
  searchHint: "Search kernels, lines, commits",
  searchEntries: () => searchEntries(DATA.workloads),
});
