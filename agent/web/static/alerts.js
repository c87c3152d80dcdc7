// Open alerts: as chips in the ward's rows, and in full above a subject's charts.

import { html, span } from "./dom.js";
import { clock, moment } from "./time.js";
import { amount, capital, chance, kindName, metricName } from "./words.js";

const SEVERITIES = ["urgent", "warning", "info"];

/** An alert's name, with the chance that it carries. */
function title({ kind, low, probability }) {
  if (probability === undefined || (probability === 1 && low !== undefined)) return kindName(kind);
  const meaning = kind === "no_data" ? "chance of a low now" : "likely";
  return `${kindName(kind)}, ${chance(probability)} ${meaning}`;
}

/** Worst first. Missed targets of one severity are told together, as are like alerts' signals. */
function grouped({ streams }) {
  const groups = new Map();
  for (const stream of streams) {
    for (const alert of stream.alerts) {
      const key = `${alert.severity} ${title(alert)}`;
      if (!groups.has(key)) groups.set(key, { ...alert, causes: [] });
      groups.get(key).causes.push({ stream, ...alert });
    }
  }
  const place = ({ severity }) => SEVERITIES.indexOf(severity);
  return [...groups.values()].sort((a, b) => place(a) - place(b));
}

const targetMissed = ({ stream, metric }) => `time ${metricName(stream, metric).toLowerCase()}`;
/** A second sensor can raise an episode that the trace beside it does not show. */
const restsOnOtherSensor = ({ stream, source, extreme }) =>
  source && extreme !== undefined && stream.alerts.some(({ kind }) => kind === "sources_disagree");
const statusChip = ({ status }) => status !== "active" && span("chip", capital(status));

export function alertChips(subject) {
  const brief = (cause) => {
    if (cause.metric) return targetMissed(cause);
    if (restsOnOtherSensor(cause))
      return `${amount(cause.stream, cause.extreme)} on ${cause.source}`;
    const isVague = cause.low === undefined && subject.streams.length > 1;
    return [isVague && cause.stream.look.short_label, cause.detail].filter(Boolean).join(", ");
  };
  const chips = grouped(subject).map((group) => {
    const causes = group.causes.map(brief).filter(Boolean).join("; ");
    return span(`chip ${group.severity}`, title(group), causes && span("cause", `: ${causes}`));
  });
  return [...chips, statusChip(subject)].filter(Boolean);
}

export function alertLines(subject) {
  const lines = grouped(subject).map((group) => [
    span(`chip ${group.severity}`, title(group)),
    span("note", group.causes.map(inFull).join(" ")),
  ]);
  if (statusChip(subject)) lines.push([statusChip(subject)]);
  return lines.map((line) => html("li", {}, line));
}

function inFull(cause) {
  const { stream, low, threshold, source, detail, start, expected_at: expected } = cause;
  const parts = [
    cause.metric ? capital(targetMissed(cause)) : stream.look.label,
    low !== undefined && ` past its limit of ${amount(stream, threshold)}`,
    source && ` on the sensor ${source}`,
    expected ? `, expected at ${clock(stream, expected)}` : `, since ${moment(stream, start)}`,
    detail && `: ${detail.replace(/\.$/, "")}`,
  ];
  return `${parts.filter(Boolean).join("")}.`;
}
