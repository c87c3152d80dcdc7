// The path of a subject's daily embeddings, and their distance from the whole history's.

import { byId, html, svg } from "./dom.js";
import { date, moment } from "./time.js";

const [SIDE, WIDE, EDGE] = [150, 230, 12];

export function showDrift(drift, stream) {
  byId("drift-card").hidden = !stream;
  if (!stream) return;
  if (!drift) {
    byId("drift").replaceChildren(
      html("p", { class: "note" }, "It needs more than a day of glucose."),
    );
    return;
  }
  const whole = `the ${drift.days}-day embedding`;
  const figure = (picture, caption) =>
    html("figure", {}, picture, html("figcaption", { class: "note" }, caption));
  byId("drift").replaceChildren(
    figure(
      path(drift, stream),
      `Each dot embeds 24 hours, and darker is later. The cross is ${whole}.`,
    ),
    figure(
      distances(drift, stream),
      `How unlike ${whole} each 24 hours were: cosine distance in ${drift.dimensions} dimensions.`,
    ),
  );
}

function dots(drift, stream, places) {
  return places.map(([cx, cy], index) => {
    const last = index === places.length - 1;
    const opacity = 0.15 + (0.75 * index) / (places.length - 1);
    const title = `24 hours to ${moment(stream, drift.times[index])}: ${drift.distances[index]}`;
    const look = last ? { class: "now", r: 4.5 } : { r: 2.4, opacity };
    return svg("circle", { cx, cy, ...look }, svg("title", {}, title));
  });
}

function path(drift, stream) {
  const spans = [0, 1].map((axis) => {
    const along = [0, ...drift.places.map((place) => place[axis])];
    return [Math.min(...along), Math.max(...along)];
  });
  // One scale for both axes, so that distances look as they are.
  const scale = (SIDE - 2 * EDGE) / Math.max(...spans.map(([a, b]) => b - a), 1e-6);
  const put = (place) =>
    place.map((at, axis) => SIDE / 2 + scale * (at - (spans[axis][0] + spans[axis][1]) / 2));
  const [places, [x, y]] = [drift.places.map(put), put([0, 0])];
  return svg(
    "svg",
    { viewBox: `0 0 ${SIDE} ${SIDE}`, role: "img", "aria-label": "The path of the embedding" },
    svg("polyline", { points: places }),
    dots(drift, stream, places),
    svg("path", { class: "whole", d: `M${x - 6} ${y}h12M${x} ${y - 6}v12` }),
  );
}

function distances(drift, stream) {
  const [first, last] = [drift.times[0], drift.times.at(-1)];
  const most = Math.max(...drift.distances, 0.01);
  const [top, floor] = [24, SIDE - 22];
  const places = drift.times.map((time, index) => [
    EDGE + ((WIDE - 2 * EDGE) * (time - first)) / (last - first),
    floor - ((floor - top) * drift.distances[index]) / most,
  ]);
  const label = (x, y, text, anchor = "start") =>
    svg("text", { x, y, "text-anchor": anchor }, text);
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDE} ${SIDE}`, role: "img", "aria-label": "Its distance over time" },
    svg("path", {
      class: "rule",
      d: [top, floor].map((y) => `M${EDGE} ${y}H${WIDE - EDGE}`).join(""),
    }),
    svg("polyline", { points: places }),
    dots(drift, stream, places),
    label(EDGE, top - 7, most.toFixed(2)),
    label(EDGE, SIDE - 7, date(stream, first)),
    label(WIDE - EDGE, SIDE - 7, date(stream, last), "end"),
  );
}
