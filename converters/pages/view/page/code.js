// A kernel's source beside its TTGIR and PTX, its slow lines, and how its code differs from the base run's.
/* global h, section, note, table, meter, figureColumn, baseName, duration, amount, percent */
/* exported slowLinesSection, codeSection, baseSection */
"use strict";

const LANGUAGE_TITLES = {source: "Source", ttgir: "TTGIR", ptx: "PTX"};
// Of a line's samples. A lesser reason is not named.
const NOTABLE_REASON = 0.1;

function reasonsText({samples, stalls}) {
  return stalls.filter((stall, i) => !i || stall.samples >= NOTABLE_REASON * samples)
    .map((stall) => `${Math.round(100 * stall.samples / samples)}% ${stall.text}`).join("; ");
}

// Marks the lines of every pane that belong to that line of source, and scrolls the other panes to them.
function linkLines(origin, chosen = null) {
  for (const pane of document.querySelectorAll("#code .pane")) {
    const lines = [...pane.querySelectorAll(`[data-origin="${origin}"]`)];
    pane.querySelectorAll(".linked").forEach((line) => line.classList.remove("linked"));
    lines.forEach((line) => line.classList.add("linked"));
    if (lines.length && !pane.contains(chosen)) {
      const hottest = lines.reduce((a, b) => Number(b.dataset.samples) > Number(a.dataset.samples) ? b : a);
      pane.scrollTop = hottest.offsetTop - pane.clientHeight / 3;
    }
  }
}

function slowLinesSection(kernel) {
  const rows = kernel.code.source.map((line, origin) => ({...line, origin})).filter((line) => line.samples);
  const show = ({origin}) => {
    linkLines(origin);
    document.getElementById("code").scrollIntoView();
  };
  const label = (line) => [
    h("button", {type: "button", class: "link place", click: () => show(line)},
      `${baseName(line.file)}:${line.line}`),
    line.text ? h("code", {class: "source"}, line.text.trim()) : null,
  ];
  return kernel.samples ? section("slow-lines", "Slow lines", `${amount(kernel.samples)} samples`,
    rows.length ? table({id: "lines", rows, sort: "-Share", pageRows: 5, columns: [
      {title: "Line", wide: true, cell: label},
      figureColumn("Share", (line) => line.samples / kernel.samples, (share) => meter(share, percent(share))),
      {title: "Its warps were", wide: true, cell: reasonsText},
    ]}) : note(`Its warps were ${reasonsText(kernel)}.`)) : null;
}

function codeLine(kernel, line, origin) {
  const share = line.samples / kernel.samples;
  return h("div", {class: "code-line", "data-origin": origin, "data-samples": line.samples || 0,
    title: line.samples ? reasonsText(line) : null},
  kernel.samples ? h("span", {class: "heat", style: `--heat:${Math.sqrt(share || 0)}`},
    share >= 0.0005 ? percent(share) : "") : null,
  h("span", {class: "line-number"}, line.line), h("span", null, line.text ?? "(not recorded)"));
}

function codePane(kernel, language) {
  const lines = kernel.code[language];
  const isSource = language === "source";
  const heading = (line, i) => {
    const before = lines[i - 1];
    const follows = before && before.file === line.file && before.line + 1 === line.line;
    return isSource && !follows ? h("div", {class: "code-file", title: line.file}, baseName(line.file)) :
      null;
  };
  const choose = ({target}) => {
    const line = target.closest("[data-origin]");
    if (line) {
      linkLines(line.dataset.origin, line);
    }
  };
  return lines.length ? h("div", null, h("h3", null, LANGUAGE_TITLES[language]),
    h("div", {class: `pane ${language}-pane`, tabindex: 0, click: choose}, h("div", null,
      lines.map((line, i) => [heading(line, i), codeLine(kernel, line, isSource ? i : line.from)])))) : null;
}

function codeSection(kernel) {
  const panes = Object.keys(LANGUAGE_TITLES).map((language) => codePane(kernel, language)).filter(Boolean);
  if (!kernel.code.whole) {
    return section("code", "Code", null, h("div", {class: "panes"}, panes),
      note("Its code found no room on this page. Make one with --kernel to see it."));
  }
  return panes.length ? section("code", "Code", "choose a line to see what belongs to it",
    h("div", {class: "panes"}, panes)) : null;
}

function changedLines(title, lines) {
  const tones = {"+": "added", "-": "removed", " ": ""};
  const row = (line) => [
    line.follows_gap ? h("div", {class: "code-file"}, "\u22ef") : null,
    h("div", {class: `code-line ${tones[line.mark]}`}, h("span", {class: "line-number"}, line.line),
      h("span", null, `${line.mark} ${line.text ?? ""}`)),
  ];
  return lines && h("div", null, h("h3", null, title),
    lines.length ? h("div", {class: "pane", tabindex: 0}, h("div", null, lines.map(row))) :
      note("The same."));
}

function baseSection({base, p50_ns: median}) {
  if (!base) {
    return section("base", "Against the base run", null, note("The base run does not have this kernel."));
  }
  const fact = ({name, before, after}) => h("p", {class: "text cause"}, `${name} `,
    h("code", null, before ?? "none"), " \u2192 ", h("code", {class: "after"}, after ?? "none"));
  return section("base", "Against the base run", `median ${duration(base.p50_ns)} \u2192 ${duration(median)}`,
    base.facts.map(fact),
    h("div", {class: "panes"},
      ["source", "ttgir"].map((key) => changedLines(LANGUAGE_TITLES[key], base[key]))));
}
