// What every page does: it draws the view that the address names, and handles the theme and the keyboard.
/* global h, hideTooltip, startSearch */
/* exported pageData, tabBar, startPage */
"use strict";

const THEME_KEY = "tpagent-theme";

function pageData() {
  return JSON.parse(document.getElementById("data").textContent);
}

function tabBar(tabs, current, linkOf) {
  return h("nav", {class: "tabs", "aria-label": "Views"}, tabs.map((tab) =>
    h("a", {href: linkOf(tab), "aria-current": tab === current && "page"}, tab.title)));
}

function drawView(title, {crumbs, content}) {
  const main = document.getElementById("view");
  hideTooltip();
  document.title = [...crumbs.map(([label]) => label).reverse(), title].join(" \u00b7 ");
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

function onKey(shortcuts, event) {
  if (event.target.matches("input[type=search]")) {
    if (event.key === "Escape") {
      event.target.blur();
    }
    return;
  }
  const taken = event.ctrlKey || event.metaKey || event.altKey || document.getElementById("keys").open;
  if (!taken && shortcuts.has(event.key)) {
    event.preventDefault();
    shortcuts.get(event.key)();
  }
}

// resolveView() gives {crumbs, content}, where crumbs leads from the overview to the view as [label, address]
// pairs. keys has the page's own shortcuts, as [key, action] pairs.
function startPage({title, resolveView, keys, searchHint, searchEntries}) {
  const shortcuts = new Map([
    ["/", () => document.getElementById("search").focus()],
    ["?", () => document.getElementById("keys").showModal()],
    ["j", () => moveRow(1)],
    ["k", () => moveRow(-1)],
    ["o", () => location.assign("#/")],
    ["t", toggleTheme],
    ...keys,
  ]);
  startTheme();
  startSearch(searchHint, searchEntries);
  document.getElementById("theme").addEventListener("click", toggleTheme);
  document.getElementById("show-keys").addEventListener("click", shortcuts.get("?"));
  document.addEventListener("keydown", (event) => onKey(shortcuts, event));
  addEventListener("hashchange", () => drawView(title, resolveView()));
  drawView(title, resolveView());
}
