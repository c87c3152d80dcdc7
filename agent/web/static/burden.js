// The last 24 hours, on measurements alone and with fills.

import { byId, html } from "./dom.js";
import { DAY, SIGNAL_NAMES, duration, level, metricName, percent, unitOf } from "./words.js";

const GLUCOSE = [
  "above_250",
  "above_range",
  "in_range",
  "below_range",
  "below_54",
  "mean",
  "cv",
  "gmi",
];
const ICU = ["minutes_below", "minutes_above", "area_below", "mean"];
// Where a gap hides the most that matters.
const TELLING = ["below_range", "minutes_below", "above_range", "minutes_above"];

function figure(stream, metric, value) {
  if (value === null) return "–";
  if (metric === "mean") return `${level(stream, value)} ${unitOf(stream)}`;
  if (metric === "area_below") return `${value.toFixed(0)} mmHg·min`;
  return stream.signal === "glucose" ? `${value.toFixed(1)}%` : `${value.toFixed(0)} min`;
}

/** A sentence or two on what the gaps hid. */
export function story(streams) {
  const stream = streams.find((stream) => stream.day);
  if (!stream) {
    const fault = streams.flatMap((stream) => stream.alerts).find((alert) => alert.detail);
    return fault ? [`No usable reading: ${fault.detail}.`] : [];
  }
  const { coverage, filled, measured, with_fills } = stream.day;
  const opening = `${SIGNAL_NAMES[stream.signal]} was measured for ${percent(coverage)} of the 24 hours to its last reading`;
  if (!filled) return [`${opening}, and nothing was filled.`];
  const fill = (text) => html("b", { class: "fill-text" }, text);
  const parts = [`${opening}, and `, fill(`${duration(filled * DAY)} more was filled`), ". "];
  const shown = (metrics, metric) => figure(stream, metric, metrics[metric] ?? null);
  const metric = TELLING.find(
    (metric) =>
      shown(measured, metric) !== shown(with_fills, metric) &&
      with_fills[metric] > measured[metric],
  );
  if (metric) {
    const side = metric.includes("below") ? "below" : "above";
    parts.push(`Time ${side} range is `, html("b", {}, shown(measured, metric)));
    parts.push(" on measurements alone, and ", fill(shown(with_fills, metric)), " with the fills.");
  }
  return parts;
}

export function showBurden(streams) {
  byId("burden").replaceChildren(...streams.flatMap(table));
}

function table(stream) {
  const { measured, with_fills, sufficient } = stream.day;
  const targets = new Map((stream.targets ?? []).map(([metric, ...target]) => [metric, target]));
  const missed = new Set(stream.alerts.map((alert) => alert.metric));
  const cell = (text, classes = "") => html("td", { class: classes }, text);
  const rows = (stream.signal === "glucose" ? GLUCOSE : ICU)
    .filter((metric) => metric in measured)
    .map((metric) => {
      const [limit, floor] = targets.get(metric) ?? [];
      const target = limit !== undefined && `${floor ? "over" : "under"} ${limit}%`;
      return html(
        "tr",
        {},
        html("th", { scope: "row" }, metricName(stream, metric)),
        cell(figure(stream, metric, measured[metric])),
        cell(figure(stream, metric, with_fills[metric]), "fill-text"),
        targets.size > 0 &&
          cell([missed.has(metric) && "✗ ", target], missed.has(metric) ? "low" : "note"),
      );
    });
  const heads = [
    SIGNAL_NAMES[stream.signal],
    "Measured",
    "With fills",
    ...(targets.size ? ["Target"] : []),
  ];
  const head = html(
    "tr",
    {},
    heads.map((text) => html("th", { scope: "col" }, text)),
  );
  const caution =
    !sufficient && html("caption", { class: "note" }, "Under 70% of the day was measured.");
  return html("table", {}, caution, html("thead", {}, head), html("tbody", {}, rows));
}
