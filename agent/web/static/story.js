// A few sentences above the charts: the open gap, the forecast, and what the closed gaps hid.

import { figure } from "./burden.js";
import { html } from "./dom.js";
import { isOverdue, isRecorded } from "./latest.js";
import { forecastRun, readingWithUnit } from "./points.js";
import { DAY, clock, duration, fullDate, moment } from "./time.js";
import { amount, chance, level, percent } from "./words.js";

// Where a gap hides the most that matters.
const TELLING = ["below_range", "minutes_below", "above_range", "minutes_above"];

const fill = (text) => html("b", { class: "fill-text" }, text);

export function story(streams, now) {
  const stream = streams.find((stream) => stream.day);
  if (!stream) return streams.some(({ latest }) => latest) ? [] : ["No usable reading has come."];
  const lines = [silence(stream, now), outlook(stream, now), cover(stream, now)];
  return lines.filter(Boolean).map((line) => html("p", {}, line));
}

function silence(stream, now) {
  if (!isOverdue(stream, now)) return null;
  const { look, latest } = stream;
  if (isRecorded(stream, now)) {
    return [html("b", {}, `${look.label} ends on ${fullDate(stream, latest.time)}.`)];
  }
  return [
    html("b", {}, `${look.label} has had no reading for ${duration(now - latest.time)}.`),
    ` The last was ${readingWithUnit(stream, latest)}, on ${moment(stream, latest.time)}.`,
  ];
}

function outlook(stream, now) {
  const ahead = forecastRun(stream, now).filter(({ time, p_low }) => time > now && p_low >= 0);
  if (!ahead.length) return null;
  const { time, lower, upper, p_low, ...point } = ahead.at(-1);
  const interval = `${level(stream, lower)}–${level(stream, upper)}`;
  // The chance comes first, since a low may have come and gone by the last horizon.
  const risk = `Forecast: ${chance(p_low)} chance that a low begins by ${clock(stream, time)}.`;
  return [
    html("b", { class: "forecast-text" }, risk),
    ` The level then: ${amount(stream, point.level)} (90% interval ${interval}).`,
  ];
}

function cover(stream, now) {
  if (isRecorded(stream, now)) return null;
  const { measured, filled } = stream.cover;
  const opening = `${stream.look.label} was measured for ${percent(measured)} of the last 24 hours`;
  if (!filled) return [`${opening}, and nothing was filled.`];
  const parts = [`${opening}, and `, fill(`${duration(filled * DAY)} more was filled`), ". "];
  return isOverdue(stream, now) ? parts : [...parts, ...hidden(stream)];
}

function hidden(stream) {
  const { measured, with_fills } = stream.day;
  const shown = (metrics, metric) => figure(stream, metric, metrics[metric] ?? null);
  const metric = TELLING.find(
    (metric) =>
      shown(measured, metric) !== shown(with_fills, metric) &&
      with_fills[metric] > measured[metric],
  );
  if (!metric) return [];
  return [
    `Time ${metric.includes("below") ? "below" : "above"} range is `,
    html("b", {}, shown(measured, metric)),
    " on measurements alone, and ",
    fill(shown(with_fills, metric)),
    " with the fills.",
  ];
}
