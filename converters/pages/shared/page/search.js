// The search box.
/* global h, matchesAll */
/* exported startSearch */
"use strict";

const SEARCH_RESULTS = 12;

// searchEntries() lists all that can be found, as {label, detail, text, href}.
function startSearch(hint, searchEntries) {
  const input = document.getElementById("search");
  const list = document.getElementById("results");
  let entries = null;
  let found = [];
  let selected = 0;
  input.placeholder = hint;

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
    entries = entries || searchEntries();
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
