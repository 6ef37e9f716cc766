// The parts of a whole job. One has its wall time, goodput and parts, and whole unless it is known only from
// the moment at which CUDA started. It may have each part's causes, its workers and its restarts. A job that
// is not known is null.
/* global h, section, note, folded, table, meter, duration, percent, plural */
/* exported PART_TITLES, partLabel, goodputText, jobSection, causeCell */
"use strict";

const PART_TITLES = {
  start_up: "Start-up", steps: "Steps", evaluation: "Evaluation", checkpoint: "Checkpoints",
  no_work: "No work", stall: "Stalls", shut_down: "Shut-down", other: "Other", unrecorded: "Not recorded",
};
const OPEN_CAUSES = 5;

function partLabel(part, ...more) {
  return h("span", {class: `swatch part-${part}`}, PART_TITLES[part], more);
}

function goodputText(job) {
  return `${job.estimated ? "about " : ""}${percent(job.goodput)}`;
}

// For a cause with its text and perhaps its line.
function causeCell({text, line}) {
  return [h("bdi", null, text), line && line.source ? h("code", {class: "source"}, line.source) : null];
}

function causeTable(id, rows, whole, of, ...first) {
  const share = ({time}) => meter(time / whole, percent(time / whole));
  return table({id, rows, sort: "", pageRows: OPEN_CAUSES, columns: [
    ...first,
    {title: of, wide: true, cell: causeCell},
    {title: "Time", numeric: true, value: ({time}) => time, cell: ({time}) => duration(time)},
    {title: "Of the job", numeric: true, cell: share},
  ]});
}

function otherCauses({causes, wall}) {
  const rows = Object.entries(causes).filter(([part]) => part !== "start_up")
    .flatMap(([part, own]) => own.map((cause) => ({...cause, part}))).sort((a, b) => b.time - a.time);
  const column = {title: "Part", value: ({part}) => part, cell: ({part}) => partLabel(part)};
  return rows.length ?
    folded("The other parts by cause", () => causeTable("job-causes", rows, wall, "Cause", column)) : null;
}

function restartList({restarts, restart_count: count}) {
  return count ? h("div", {id: "restarts"}, restarts.map((text) => h("p", {class: "note"}, text)),
    count > restarts.length ? note(`And ${plural(count - restarts.length, "later restart")}.`) : null) : null;
}

// The job has its causes.
function jobSection(job, hint) {
  const parts = Object.entries(job.parts).filter(([, time]) => time > 0);
  const goodput = job.goodput === null ? "" :
    `, with a goodput of ${goodputText(job)}${job.parts.unrecorded ? " while recorded" : ""}`;
  const hints = [hint, goodput && "goodput is the share of the time in steps",
    job.workers > 1 && `each time is the mean of ${job.workers} processes`];
  const segment = ([part, time]) => h("span",
    {class: `part-${part}`, style: `width:${100 * time / job.wall}%`, title: PART_TITLES[part]});
  const title = `The job took ${duration(job.wall)}${job.whole ? "" : " after CUDA started"}${goodput}`;
  return section("job", title, hints.filter(Boolean).join("; "),
    h("div", {class: "track stacked"}, parts.map(segment)),
    h("p", {class: "legend"},
      parts.map(([part, time]) => partLabel(part, ` ${duration(time)} (${percent(time / job.wall)})`))),
    restartList(job),
    job.causes.start_up.length ?
      h("div", {id: "start-up"}, causeTable("start-up", job.causes.start_up, job.wall, "Start-up by cause")) :
      null,
    otherCauses(job));
}
