// Each rank's compute and communication time, and who waits for whom.
/* global h, section, note, badge, table, ABSENT, duration, percent, signedPercent */
/* exported ranksView */
"use strict";

const NAMED_STRAGGLERS = 8;

function rankAlerts(ranks) {
  const stragglers = ranks.filter((rank) => rank.straggler).sort((a, b) => b.excess - a.excess);
  const lines = stragglers.slice(0, NAMED_STRAGGLERS).map((rank) => h("p", null,
    h("strong", null, "Straggler"), ": ",
    rank.late ||
      `rank ${rank.rank} on ${rank.host} computes ${percent(rank.excess)} longer than the median`));
  return lines.length ? h("div", {class: "card alert"}, lines) : null;
}

function ranksView(ranks, hint) {
  if (!ranks.length) {
    return section("ranks", "Ranks", null, note("No GPU was used."));
  }
  const longest = ranks.reduce((most, rank) => Math.max(most, rank.compute + rank.communication), 1);
  const part = (kind, ns) => h("span", {class: kind, style: `width:${100 * ns / longest}%`});
  const busy = (rank) => rank.busy + rank.idle ? rank.busy / (rank.busy + rank.idle) : null;
  const figure = (title, value, format) =>
    ({title, numeric: true, value, cell: (rank) => format(value(rank))});
  const ofStep = (title, key) =>
    ranks.some((rank) => rank[key] !== null) ? [figure(title, (rank) => rank[key], duration)] : [];
  const label = (rank) => [
    rank.rank === null ? ABSENT : rank.rank, " ",
    rank.straggler ? badge("worse", "straggler") : null,
  ];
  return [
    rankAlerts(ranks),
    section("ranks", "Ranks", hint,
      table({id: "ranks", rows: ranks, sort: "Rank",
        searchText: (rank) => `${rank.rank} ${rank.host} ${rank.gpu} ${rank.uuid}`, columns: [
          {title: "Rank", value: (rank) => rank.rank, cell: label},
          {title: "Host", wide: true, value: (rank) => rank.host,
          cell: (rank) => [rank.host, h("span", {class: "source", title: rank.uuid}, rank.gpu)]},
        {title: "Kernel time", cell: (rank) => h("span", {class: "track stacked"},
            part("compute", rank.compute), part("communication", rank.communication))},
          ...ofStep("Own a step", "own"),
        ...ofStep("Waiting a step", "waiting"),
        figure("Compute", (rank) => rank.compute, duration),
          figure("Against median", (rank) => ranks.length > 1 ? rank.excess : null, signedPercent),
          figure("Communication", (rank) => rank.communication, duration),
          figure("Busy", busy, percent),
        ]}),
      h("p", {class: "legend"}, h("span", null, "Compute"),
        h("span", {class: "communication"}, "Communication, which includes waiting for other ranks"))),
  ];
}
