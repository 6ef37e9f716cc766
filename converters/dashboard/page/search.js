// The search box: workloads, kernels by name or launching line, and commits.
/* global h, matchesAll, workloadLink, kernelLink, kernelSearchText, shortCommit, day */
/* exported startSearch */
"use strict";

const SEARCH_RESULTS = 12;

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

function startSearch(workloads) {
  const input = document.getElementById("search");
  const list = document.getElementById("results");
  let entries = null;
  let found = [];
  let selected = 0;

  function open(entry) {
    input.value = "";
    input.blur();
    location.hash = entry.href;
  }

  function show(visible) {
    list.hidden = !visible;
    input.setAttribute("aria-expanded", String(visible));
  }

  function draw() {
    // mousedown, because the input's blur hides the list before a click would arrive.
    const options = found.map((entry, i) => h("li", {id: `result-${i}`, role: "option",
      "aria-selected": String(i === selected), mousedown: () => open(entry)},
    h("span", null, entry.label), h("span", {class: "muted"}, entry.detail)));
    const nothing = h("li", {class: "muted"}, `Nothing matches \u201c${input.value}\u201d.`);
    list.replaceChildren(...(options.length ? options : [nothing]));
    input.setAttribute("aria-activedescendant", options.length ? `result-${selected}` : "");
    show(Boolean(input.value.trim()));
  }

  input.addEventListener("input", () => {
    entries = entries || searchEntries(workloads);
    found = entries.filter((entry) => matchesAll(entry.text, input.value)).slice(0, SEARCH_RESULTS);
    selected = 0;
    draw();
  });
  input.addEventListener("blur", () => show(false));
  input.addEventListener("keydown", (event) => {
    const move = {ArrowDown: 1, ArrowUp: -1}[event.key];
    if (list.hidden || !found.length) {
      return;
    }
    if (move) {
      event.preventDefault();
      selected = (selected + move + found.length) % found.length;
      draw();
    } else if (event.key === "Enter") {
      open(found[selected]);
    }
  });
}
