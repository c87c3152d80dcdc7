// The 24 hours up to each stream's newest reading, on measurements alone and with fills.

import { byId, html } from "./dom.js";
import { isOverdue, isRecorded } from "./latest.js";
import { fullDate, moment } from "./time.js";
import { amount, level, metricName } from "./words.js";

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

export function figure(stream, metric, value) {
  if (value === null) return "–";
  if (metric === "mean") return amount(stream, value);
  if (metric === "area_below") return `${value.toFixed(0)} mmHg·min`;
  return stream.look.cgm ? `${value.toFixed(1)}%` : `${value.toFixed(0)} min`;
}

export function showBurden(streams, now) {
  const tables = streams.filter(({ day }) => day).map((stream) => table(stream, now));
  byId("burden").replaceChildren(...tables);
}

function caption(stream, now) {
  const end = (isRecorded(stream, now) ? fullDate : moment)(stream, stream.latest.time);
  return html(
    "caption",
    { class: "note" },
    isOverdue(stream, now) && html("b", {}, `Not current: these 24 hours ended on ${end}. `),
    !stream.day.sufficient && "Under 70% of the day was measured.",
  );
}

/** An interval's edge is fixed, so it is that of the range only under the usual thresholds. */
function intervalOf(stream, metric) {
  const names = { below_range: `below_${stream.lows[0]}`, above_range: `above_${stream.highs[0]}` };
  const ends = stream.day.interval[names[metric] ?? metric];
  if (!ends) return "";
  if (metric === "mean") return ends.map((end) => level(stream, end)).join("–");
  return `${ends.map((end) => end.toFixed(1)).join("–")}%`;
}

function table(stream, now) {
  const { measured, with_fills } = stream.day;
  const targets = new Map((stream.targets ?? []).map(([metric, ...target]) => [metric, target]));
  const hasIntervals = Object.values(stream.day.interval).some(([low, high]) => high - low >= 0.1);
  const missed = new Set(stream.alerts.map((alert) => alert.metric));
  const cell = (text, classes = "") => html("td", { class: classes }, text);
  const rows = (stream.look.cgm ? GLUCOSE : ICU)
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
        hasIntervals && cell(intervalOf(stream, metric), "fill-text"),
        targets.size > 0 &&
          cell([missed.has(metric) && "✗ ", target], missed.has(metric) ? "low" : "note"),
      );
    });
  const heads = [
    stream.look.short_label,
    "Measured",
    "With fills",
    hasIntervals && "90% interval",
    targets.size && "Target",
  ];
  const head = html(
    "tr",
    {},
    heads.filter(Boolean).map((text) => html("th", { scope: "col" }, text)),
  );
  const parts = [caption(stream, now), html("thead", {}, head), html("tbody", {}, rows)];
  return html("table", { class: isOverdue(stream, now) ? "stale" : "" }, parts);
}
