// The page's whole state is in the address, #/VIEW?KEY=VALUE, so every view can be linked to. Workloads and
// kernels go by name, which keeps a link valid in the next night's page.
/* exported currentRoute, link, remember */
"use strict";

function currentRoute() {
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash);
  return {view, parameters: new URLSearchParams(query)};
}

function link(view, parameters) {
  const query = new URLSearchParams(parameters).toString();
  return `#/${view}${query ? "?" : ""}${query}`;
}

// Records a choice in the address without drawing the view again. An empty value removes it.
function remember(key, value) {
  const {view, parameters} = currentRoute();
  if (value) {
    parameters.set(key, value);
  } else {
    parameters.delete(key);
  }
  history.replaceState(null, "", link(view, parameters));
}
