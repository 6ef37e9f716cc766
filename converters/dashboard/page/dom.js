// Builds nodes. Strings only ever become text nodes or attribute values, so no name can become markup.
/* exported h, svg, section, note, badge, showTooltip, hideTooltip */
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
