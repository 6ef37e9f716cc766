// Reads the data, draws the view that the address names, and handles the theme and the keyboard.
/* global h, note, hideTooltip, currentRoute, workloadLink, startSearch, overviewView, workloadView,
   kernelView, WORKLOAD_TABS */
"use strict";

// Turns the references of changes and stacks into objects. A change of all kernels has no kernel, and
// neither has one of the step, which alone has findings.
function readData() {
  const data = JSON.parse(document.getElementById("data").textContent);
  for (const workload of data.workloads) {
    const kernels = new Map(workload.kernels.map((kernel) => [kernel.track, kernel]));
    for (const referrer of [...workload.changes, ...workload.stacks]) {
      referrer.workload = workload;
      referrer.kernel = kernels.get(referrer.track) || null;
    }
    const ofStep = workload.changes.filter((change) => change.findings);
    workload.stepChanges = new Map(ofStep.map((change) => [change.run, change]));
  }
  return data;
}

const DATA = readData();
const THEME_KEY = "tpagent-theme";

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

// crumbs leads from the overview to the view, as [label, address] pairs.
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

function drawView() {
  const {crumbs, content} = resolveView();
  const main = document.getElementById("view");
  hideTooltip();
  document.title = [...crumbs.map(([label]) => label).reverse(), "GPU dashboard"].join(" \u00b7 ");
  document.getElementById("crumbs").replaceChildren(
    ...crumbs.map(([label, href]) => h(href ? "a" : "span", {href}, label)));
  main.replaceChildren(h("div", null, content));
  main.focus({preventScroll: true});
  scrollTo(0, 0);
}

// Browsers may deny storage to a page opened from a file; the choice then lasts until the page is closed.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch (error) {
    return null;
  }
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const chosen = withStorage((storage) => storage.getItem(THEME_KEY));
    document.documentElement.dataset.theme = chosen || (system.matches ? "dark" : "light");
  };
  system.addEventListener("change", apply);
  apply();
}

function toggleTheme() {
  const {dataset} = document.documentElement;
  dataset.theme = dataset.theme === "dark" ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, dataset.theme));
}

function moveRow(step) {
  const rows = [...document.querySelectorAll("main a.row")];
  const next = rows[Math.max(0, rows.indexOf(document.activeElement) + step)];
  if (next) {
    next.focus();
  }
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

const SHORTCUTS = new Map([
  ["/", () => document.getElementById("search").focus()],
  ["?", () => document.getElementById("keys").showModal()],
  ["j", () => moveRow(1)],
  ["k", () => moveRow(-1)],
  ["o", () => location.assign("#/")],
  ["u", goUp],
  ["t", toggleTheme],
  ...WORKLOAD_TABS.map((tab, i) => [String(i + 1), () => openTab(tab)]),
]);

function onKey(event) {
  if (event.target.matches("input[type=search]")) {
    if (event.key === "Escape") {
      event.target.blur();
    }
    return;
  }
  const taken = event.ctrlKey || event.metaKey || event.altKey || document.getElementById("keys").open;
  if (!taken && SHORTCUTS.has(event.key)) {
    event.preventDefault();
    SHORTCUTS.get(event.key)();
  }
}

startTheme();
startSearch(DATA.workloads);
document.getElementById("theme").addEventListener("click", toggleTheme);
document.getElementById("show-keys").addEventListener("click", SHORTCUTS.get("?"));
document.addEventListener("keydown", onKey);
addEventListener("hashchange", drawView);
drawView();
