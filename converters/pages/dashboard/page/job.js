// The whole job over the runs: its goodput, start-up and stalls, and the parts of the newest.
/* global h, section, note, smallChart, jobSection, newestRunHint, PART_TITLES, partLabel, duration, percent,
   plural */
/* exported jobTrends, newestJob, jobColumns */
"use strict";

const JOB_FIGURES = [
  {title: "Goodput", hint: "The share of the job's time in steps", of: (job) => job.goodput, format: percent},
  {title: "Start-up", of: (job) => job.parts.start_up, format: duration},
  {title: "Stalls", of: (job) => job.parts.stall, format: duration},
];

// For a table with a run in each row. A run that does not know its job has no figure, and never 0.
function jobColumns(runOf) {
  return JOB_FIGURES.map(({title, hint, of, format}) => {
    const value = (row) => runOf(row)?.job ? of(runOf(row).job) : null;
    const cell = (row) => value(row) === null ? h("span", {class: "muted"}, "unknown") :
      h("span", {title: !runOf(row).job.whole && "After CUDA started"},
        value(row) ? format(value(row)) : "0");
    return {title, hint, numeric: true, value, cell};
  });
}

function jobTrends({runs}) {
  const sound = runs.filter((run) => !run.problem);
  const known = sound.filter((run) => run.job);
  const unknown = sound.length - known.length;
  const late = known.filter((run) => !run.job.whole).length;
  const byRun = (of) => runs.map((run) => run.job && !run.problem ? of(run.job) : null);
  const layers = Object.entries(PART_TITLES)
    .map(([part, label]) => ({part, label, tone: `part-${part}`, values: byRun((job) => job.parts[part])}))
    .filter((layer) => layer.values.some(Boolean));
  const chart = ({title, of, format}) => byRun(of).some(Boolean) ?
    smallChart(runs, title, byRun(of), format) :
    h("div", null, h("h3", null, title),
      h("p", {class: "note empty-chart"}, byRun(of).includes(0) ? "None in any run." : "Unknown."));
  return known.length ? section("job-trends", "The whole job", "as it ran, and not scaled to the same work",
    h("div", {class: "small-charts"}, JOB_FIGURES.map(chart)),
    h("div", {class: "small-charts whole"},
      smallChart(runs, "Where its time went", byRun((job) => job.wall), duration, {layers})),
    h("p", {class: "legend"}, layers.map(({part}) => partLabel(part))),
    unknown ?
      note(`The job is unknown for ${plural(unknown, "run")}, such as summaries of an older release.`) : null,
    late ? note(`For ${plural(late, "run")}, the time before CUDA started is unknown and left out.`) : null) :
    null;
}

function newestJob(workload) {
  return workload.job && jobSection(workload.job, newestRunHint(workload));
}
