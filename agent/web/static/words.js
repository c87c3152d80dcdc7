// Names, units and times, as the page spells them.

import { html, span } from "./dom.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNIT = "vitalmend-unit";
const MG_DL_PER_MMOL_L = 18;

export const SIGNAL_NAMES = {
  glucose: "Glucose",
  map: "Arterial MAP",
  map_cuff: "Cuff MAP",
  heart_rate: "Heart rate",
  resp_rate: "Respiration",
  spo2: "SpO₂",
  activity: "Activity",
};

const KIND_NAMES = {
  hypo_l1: "Low",
  hypo_l2: "Very low",
  hypo_extended: "Extended low",
  urgent_low: "Urgent low",
  hyper_l1: "High",
  hyper_l2: "Very high",
  hyper_extended: "Extended high",
};

export const glucoseUnit = () => localStorage.getItem(UNIT) ?? "mg/dL";
export const setGlucoseUnit = (unit) => localStorage.setItem(UNIT, unit);

const inMmol = (stream) => stream.signal === "glucose" && glucoseUnit() === "mmol/L";
export const unitOf = (stream) => (inMmol(stream) ? "mmol/L" : stream.unit.replace(/^1$/, ""));
export const scaleOf = (stream) => (inMmol(stream) ? 1 / MG_DL_PER_MMOL_L : 1);
export const level = (stream, value) => (value * scaleOf(stream)).toFixed(inMmol(stream) ? 1 : 0);

export const count = (number) => number.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;

export const kindName = (kind) =>
  KIND_NAMES[kind] ?? kind[0].toUpperCase() + kind.slice(1).replaceAll("_", " ");

export function duration(ms) {
  const minutes = Math.round(ms / MINUTE);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${count(Math.round(ms / DAY))} days`;
  return `${Math.floor(minutes / 60)} h` + (minutes % 60 ? ` ${minutes % 60} min` : "");
}

const formatter = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
const DATE = formatter({ weekday: "short", day: "numeric", month: "short" });
const FULL_DATE = formatter({ dateStyle: "medium" });
const TIME = formatter({ hour: "2-digit", minute: "2-digit" });
const local = (stream, time) => time + stream.utc_offset_minutes * MINUTE;

export const date = (stream, time) => DATE.format(local(stream, time)).replace(",", "");
export const fullDate = (stream, time) => FULL_DATE.format(local(stream, time));
export const clock = (stream, time) => TIME.format(local(stream, time));
export const moment = (stream, time) => `${date(stream, time)}, ${clock(stream, time)}`;

export function zoneName({ utc_offset_minutes: offset }) {
  return offset ? `UTC${offset < 0 ? "−" : "+"}${TIME.format(Math.abs(offset) * MINUTE)}` : "UTC";
}

export function metricName(stream, metric) {
  const [side, edge] = metric.split("_");
  if (Number(edge)) return `${kindName(side)} ${level(stream, Number(edge))}`;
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
    gri: "Risk index (GRI)",
  };
  return names[metric] ?? kindName(metric);
}

const SEVERITIES = ["urgent", "warning", "info"];

/** One chip per thing that is wrong, worst first. Missed targets of one severity share a chip. */
export function alertChips(subject) {
  const chips = new Map();
  for (const stream of subject.streams) {
    for (const alert of stream.alerts) {
      let name = alert.metric ? "Daily target missed" : kindName(alert.kind);
      if (alert.probability !== undefined) name += `, ${percent(alert.probability)} likely`;
      const cause = alert.metric ? metricName(stream, alert.metric) : SIGNAL_NAMES[stream.signal];
      const detail = alert.detail ? `: ${alert.detail}` : "";
      const chip = chips.get(name) ?? { name, severity: alert.severity, notes: [] };
      if (SEVERITIES.indexOf(alert.severity) < SEVERITIES.indexOf(chip.severity)) {
        chip.severity = alert.severity;
      }
      chip.notes.push(`${cause}, since ${moment(stream, alert.start)}${detail}`);
      chips.set(name, chip);
    }
  }
  const shown = [...chips.values()]
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))
    .map(({ name, severity, notes }) =>
      html("span", { class: `chip ${severity}`, title: [severity, ...notes].join("\n") }, name),
    );
  if (subject.status !== "active") shown.push(span("chip", kindName(subject.status)));
  return shown;
}
