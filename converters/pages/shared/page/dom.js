// Builds nodes. Strings only ever become text nodes or attribute values, so no name can become markup.
/* exported h, svg, section, note, badge, phrase, folded, showTooltip, hideTooltip */
"use strict";

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes || {})) {
    if (typeof value === "function") {
      node.addEventListener(key, value);
    } else if (value !== null && value !== undefined && value !== false) {
      node.setAttribute(key, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) {
      node.append(child);
    }
  }
  return node;
}

// A function among the attributes listens for the event of that name. Null and false children are left out.
function h(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function section(id, title, hint, ...content) {
  return h("section", {id, class: "card"},
    h("header", null, h("h2", null, title), hint ? h("span", {class: "muted"}, hint) : null),
    content);
}

function note(...content) {
  return h("p", {class: "note"}, content);
}

function badge(tone, text) {
  return h("span", {class: `badge ${tone}`}, text);
}

// Text from converters/findings/phrase.h, in which a control character stands around each of the user's
// texts.
function phrase(text) {
  const arrows = (words) => words.replaceAll(" -> ", " \u2192 ").replace(/(\d) us\b/g, "$1 \u00b5s");
  return text.split("\u0001").map((part, i) => i % 2 ? h("code", null, part) : arrows(part));
}

// The content is built when it is first opened, as it can be large.
function folded(title, build) {
  const box = h("details", {class: "more"}, h("summary", null, title));
  box.addEventListener("toggle", () => box.append(h("div", null, build())), {once: true});
  return box;
}

function showTooltip(x, y, ...content) {
  const tooltip = document.getElementById("tooltip");
  tooltip.replaceChildren(h("div", null, content));
  tooltip.hidden = false;
  const {width, height} = tooltip.getBoundingClientRect();
  const gap = 14;
  tooltip.style.left = `${x + gap + width < innerWidth ? x + gap : Math.max(0, x - gap - width)}px`;
  tooltip.style.top = `${Math.max(0, Math.min(y + gap, innerHeight - height - gap))}px`;
}

function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}
