// Kinds of step. One has a name, beside, count and mean, the known means of its load, and in a view entries.
/* global h */
/* exported LOAD_TITLES, kindTone, kindLabel */
"use strict";

const LOAD_TITLES = {requests: "Requests", tokens: "Tokens", samples: "Samples"};
const KIND_TONES = 6;

// By its place among the page's kinds.
function kindTone(kinds, name) {
  const place = kinds.findIndex((kind) => kind.name === name);
  return place < 0 ? "earlier" : `kind-${place % KIND_TONES}`;
}

function kindLabel(kinds, name, ...more) {
  return h("span", {class: `swatch ${kindTone(kinds, name)}`}, h("bdi", null, name), more);
}
