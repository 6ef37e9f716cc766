// The steps that were slow for their kind and size, by cause.
/* global h, section, note, table, link, causeCell, partLabel, figureColumn, duration, amount, plural,
   ABSENT */
/* exported stallsSection */
"use strict";

// A step leads to its timeline, where the page has that.
function stepList(run, {steps, count}) {
  const item = ({number, time, leads}) => {
    const timeline = leads && run.timelines.find((one) => one.duration && one.step === number);
    const title = `${duration(time)} more than usual`;
    return timeline ? h("a", {title, href: link("timeline", {show: timeline.kind})}, amount(number)) :
      h("span", {title}, amount(number));
  };
  return [steps.map((step, i) => [i ? ", " : null, item(step)]), count > steps.length ? ", \u2026" : null];
}

function stallsSection(run) {
  const {causes: rows, others, dropped} = run.tail;
  const describe = (row) =>
    [causeCell(row), row.first ? h("span", {class: "reason muted"}, row.first) : null];
  return rows.length ? section("stalls", "Slow steps by cause", "slow for their kind and size",
    table({id: "stalls", rows, sort: "-Extra time", pageRows: 5, columns: [
      {title: "Cause", wide: true, cell: describe},
      {title: "Counts as", value: ({part}) => part, cell: ({part}) => partLabel(part)},
      figureColumn("Steps", ({count}) => count, amount),
      figureColumn("Extra time", ({time}) => time, duration),
      figureColumn("Longest", ({longest}) => longest, duration),
      ...rows.some(({period}) => period) ? [{title: "Period", cell: ({period}) => period || ABSENT}] : [],
      {title: "Slowest in step", cell: (row) => stepList(run, row)},
    ]}),
    others ? note(`${plural(others, "lesser cause")} left out; report --by step --top 0 has all.`) : null,
    dropped ? note(`The agent dropped the samples of ${plural(dropped, "slow step")}, to limit their rate.`) :
      null) : null;
}
