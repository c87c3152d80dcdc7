// What a row of the ward holds: each signal as it is now, or the week's review.

import { alertChips } from "./alerts.js";
import { html, span, svg } from "./dom.js";
import { latest, openGap, present } from "./latest.js";
import { extent, isReading, unpack } from "./points.js";
import { HOUR } from "./time.js";
import { capital, glucoseUnit, metricName, percent } from "./words.js";

const [WIDTH, HEIGHT, SPAN] = [120, 30, 4 * HOUR];

export function rowCells(row, now) {
  const name = html("bdi", {}, row.subject);
  if (row.review) return [span("who", name), ...reviewLines(row)];
  return [span("who", name, alertChips(row)), ...row.streams.map((it) => streamLine(it, now))];
}

function reviewLines({ review: { reasons, coverage, measured }, streams }) {
  const glucose = streams.find(({ look }) => look.cgm);
  const lines = reasons.map(({ words, low, certain }) =>
    span(`reason ${certain ? (low ? "low" : "high") : ""}`, capital(words[glucoseUnit()])),
  );
  const figure = (name, value) => span("", span("note", name), value);
  const figures = Object.entries(measured).map(([metric, value]) =>
    figure(metricName(glucose, metric), value === null ? "–" : `${value.toFixed(1)}%`),
  );
  return [
    ...(lines.length ? lines : [span("reason note", "No reason to call")]),
    span("figures", figures, figure("Measured", percent(coverage))),
  ];
}

function streamLine(stream, now) {
  const name = span("note", stream.look.short_label);
  if (!stream.latest) return span("stream", name, span("note nothing", "No usable reading"));
  return span("stream", name, sparkline(stream, now), latest(stream, now), coverBar(stream.cover));
}

function coverBar({ measured, filled }) {
  const part = (name, x, width) => svg("rect", { class: name, x, width, height: 1 });
  const bar = svg(
    "svg",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
    part("solid", 0, measured),
    part("guessed", measured, filled),
  );
  return span("cover", percent(measured), bar);
}

function sparkline(stream, now) {
  const { points, fills } = unpack(stream);
  const [least, most] = extent(stream, points);
  const end = present(stream, now);
  const y = (at) => Math.max(0, Math.min(HEIGHT, (HEIGHT * (most - at)) / (most - least)));
  const x = (time) => WIDTH - 2 - ((WIDTH - 2) * (end - time)) / SPAN;
  const at = (point, field = "level") =>
    `${x(point.time).toFixed(1)} ${y(point[field]).toFixed(1)}`;
  const line = points.map((point, index) => {
    if (!isReading(point)) return "";
    return isReading(points[index - 1]) && !point.alone ? `L${at(point)}` : `M${at(point)}h0`;
  });
  const outline = (run) => [
    ...run.map((point) => at(point, "upper")),
    ...run.toReversed().map((point) => at(point, "lower")),
  ];
  const [top, bottom] = [y(stream.highs[0] ?? most), y(stream.lows[0] ?? least)];
  const hasRange = stream.lows.length + stream.highs.length > 0;
  const gap = openGap(stream, end);
  const silent = gap ? Math.max(0, x(gap.from)) : WIDTH;
  const first = Math.min(Math.max(0, x(points[0].time)), silent);
  const range = { class: "range", x: first, y: top, width: silent - first, height: bottom - top };
  return svg(
    "svg",
    { class: "spark", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": true },
    hasRange && svg("rect", range),
    gap && svg("rect", { class: "open-gap", x: silent, width: WIDTH - silent, height: HEIGHT }),
    fills.map((run) => svg("polygon", { class: "interval", points: outline(run) })),
    fills.map((run) => svg("polyline", { class: "filled", points: run.map((point) => at(point)) })),
    svg("path", { class: "measured", d: line.join("") }),
  );
}
