// Names, units and figures, as the page spells them.

import { stored } from "./storage.js";

const KIND_NAMES = {
  hypo_l1: "Low",
  hypo_l2: "Very low",
  hypo_extended: "Extended low",
  hyper_l1: "High",
  hyper_l2: "Very high",
  hyper_extended: "Extended high",
  sources_disagree: "Sensors disagree",
  feed_late: "Feed is late",
  burden: "Daily target missed",
};

export const chosenUnit = stored("localStorage", "vitalmend-unit");
export const glucoseUnit = () => (chosenUnit.get() === "mmol/L" ? "mmol/L" : "mg/dL");

/** Glucose is in the reader's unit, and any other signal in the unit that it came in. */
const scaleOf = ({ look }) =>
  look.scales.find(({ unit }) => unit === glucoseUnit()) ?? look.scales[0];

export const unitOf = (stream) => scaleOf(stream).unit;
export const inUnit = (stream, value) => value / scaleOf(stream).size + scaleOf(stream).zero;
export const level = (stream, value) => inUnit(stream, value).toFixed(scaleOf(stream).decimals);
export const amount = (stream, value) =>
  `${level(stream, value)} ${unitOf(stream)}`.trim().replace(" %", "%");

export const count = (number) => number.toLocaleString("en");
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const kindName = (kind) => KIND_NAMES[kind] ?? capital(kind.replaceAll("_", " "));

/** A chance is never rounded to a certainty. */
export const chance = (share) =>
  share < 0.005 ? "<1%" : share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
export const percent = (share) => (share % 1 ? chance(share) : `${100 * share}%`);

export function metricName(stream, metric) {
  const [side, edge] = metric.split("_");
  if (Number(edge)) return `${capital(side)} ${level(stream, Number(edge))}`;
  const [low, high] = [stream.lows[0], stream.highs[0]].map((at) => level(stream, at));
  const names = {
    in_range: `In ${low}–${high}`,
    below_range: `Below ${low}`,
    above_range: `Above ${high}`,
    minutes_below: `Minutes low (${low})`,
    minutes_above: `Minutes high (${high})`,
    area_below: `Area below ${low}`,
    cv: "Variation (CV)",
    gmi: "GMI",
  };
  return names[metric] ?? kindName(metric);
}
