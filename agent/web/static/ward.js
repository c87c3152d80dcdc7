// The ward: counts, and one row per subject.

import { byId, html, showList, span, svg } from "./dom.js";
import { extent, isReading, reading, unpack } from "./points.js";
import {
  DAY,
  HOUR,
  SIGNAL_NAMES,
  alertChips,
  count,
  duration,
  fullDate,
  percent,
  unitOf,
} from "./words.js";

const [WIDTH, HEIGHT, SPAN] = [120, 30, 4 * HOUR];
const TRENDS = [
  ["↓", "falling fast"],
  ["↘", "falling"],
  ["→", "steady"],
  ["↗", "rising"],
  ["↑", "rising fast"],
];

export const linkTo = (subject) => `#${new URLSearchParams({ subject })}`;

export function showWard({ ward, now }, chosen) {
  const { urgent = 0, warning = 0 } = ward.by_severity;
  byId("counts").replaceChildren(
    tile("Subjects", ward.subjects, ""),
    tile("Urgent", urgent, "low"),
    tile("Warning", warning, "high"),
  );
  showList(byId("rows"), ward.rows, {
    key: (row) => row.subject,
    create: (row) => html("a", { class: "row", href: linkTo(row.subject) }),
    content: (row) => [
      span("who", html("bdi", {}, row.subject), span("chips", fewChips(row))),
      ...row.streams.map((stream) => streamLine(stream, now)),
    ],
  });
  for (const row of byId("rows").children) row.setAttribute("aria-current", row.key === chosen);

  byId("no-rows").hidden = ward.rows.length > 0;
  byId("no-rows").textContent = ward.subjects
    ? "No subject matches."
    : "No readings have come yet.";
  const before = ward.matching - ward.following;
  byId("pages").hidden = ward.rows.length === ward.matching;
  byId("better").disabled = ward.following === ward.rows.length;
  byId("shown").textContent =
    `${count(before + 1)}–${count(before + ward.rows.length)} of ${count(ward.matching)}`;
}

function tile(name, number, tone) {
  const value = html("dd", { class: number ? tone : "" }, count(number));
  return html("div", {}, html("dt", {}, name), value);
}

function fewChips(row) {
  const chips = alertChips(row);
  return chips.length > 3 ? [...chips.slice(0, 2), span("chip", `+${chips.length - 2}`)] : chips;
}

function streamLine(stream, now) {
  const name = span("note", SIGNAL_NAMES[stream.signal]);
  if (!stream.latest) return span("stream", name, span("note", "No usable reading"));
  return span("stream", name, sparkline(stream), latest(stream, now), coverage(stream.day));
}

/** A value that is no longer current gives its age in place of a trend. */
export function latest(stream, now) {
  const { time, zone, trend, current_until } = stream.latest;
  const value = html("b", {}, reading(stream, stream.latest));
  const recorded = time < now - 7 * DAY || time > now + DAY; // a file's dates may be of any year
  if (recorded || now > current_until) {
    const age = html(
      "small",
      {},
      recorded ? fullDate(stream, time) : `${duration(now - time)} ago`,
    );
    return span("latest stale", value, html("small", {}, unitOf(stream)), age);
  }
  const [arrow, meaning] = trend === null ? ["", "no trend"] : TRENDS[trend + 2];
  const sign = html("i", { role: "img", "aria-label": meaning }, arrow);
  return span(`latest ${zone}`, value, sign, html("small", {}, unitOf(stream)));
}

function coverage({ coverage: measured, filled }) {
  const part = (name, x, width) => svg("rect", { class: name, x, width, height: 1 });
  const bar = svg(
    "svg",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
    part("solid", 0, measured),
    part("guessed", measured, filled),
  );
  return span("cover", percent(measured), bar);
}

function sparkline(stream) {
  const { points, fills } = unpack(stream.points);
  const [least, most] = extent(stream, points);
  const y = (at) => Math.max(0, Math.min(HEIGHT, (HEIGHT * (most - at)) / (most - least)));
  const x = (time) => WIDTH - 2 - ((WIDTH - 2) * (stream.latest.time - time)) / SPAN;
  const at = (point, field = "level") =>
    `${x(point.time).toFixed(1)} ${y(point[field]).toFixed(1)}`;
  const line = points.map((point, index) => {
    if (!isReading(point)) return "";
    return isReading(points[index - 1]) ? `L${at(point)}` : `M${at(point)}h0`;
  });
  const [top, bottom] = [y(stream.highs[0] ?? most), y(stream.lows[0] ?? least)];
  const outline = (run) => [
    ...run.map((point) => at(point, "upper")),
    ...run.toReversed().map((point) => at(point, "lower")),
  ];
  return svg(
    "svg",
    { class: "spark", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": true },
    svg("rect", { class: "range", y: top, width: WIDTH, height: Math.max(0, bottom - top) }),
    fills.map((run) => svg("polygon", { class: "interval", points: outline(run) })),
    fills.map((run) => svg("polyline", { class: "filled", points: run.map((point) => at(point)) })),
    svg("path", { class: "measured", d: line.join("") }),
  );
}
