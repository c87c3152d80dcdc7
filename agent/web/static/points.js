// A stream's points, unpacked once for the sparkline and the charts.

import { MINUTE } from "./time.js";
import { level, unitOf } from "./words.js";

// The kinds of stream/signals.py.
const [MEASURED, BELOW_RANGE, ABOVE_RANGE, AVERAGED, FILLED, PROVISIONAL, MISSING] =
  Array(7).keys();

const STATUS = {
  [MEASURED]: "measured",
  [BELOW_RANGE]: "under the sensor's range",
  [ABOVE_RANGE]: "over the sensor's range",
  [AVERAGED]: "measured, the mean of a minute",
  [FILLED]: "filled",
  [PROVISIONAL]: "filled, to be revised",
  [MISSING]: "left missing",
};

export const statusOf = (point) => STATUS[point.kind];
export const isReading = (point) => point !== undefined && point.kind < FILLED;
export const isFill = (point) => point?.kind === FILLED || point?.kind === PROVISIONAL;

export const reading = (stream, point) =>
  ({ [BELOW_RANGE]: "Low", [ABOVE_RANGE]: "High" })[point.kind] ?? level(stream, point.level);

export function readingWithUnit(stream, point) {
  const isLimit = point.kind === BELOW_RANGE || point.kind === ABOVE_RANGE;
  return `${reading(stream, point)} ${isLimit ? "" : unitOf(stream)}`.trim();
}

/** The points; each run of fills, with the readings at its ends; and the gaps left missing. */
export function unpack(stream) {
  const { start, steps_s, levels, kinds, lower, upper } = stream.points;
  let [time, filled] = [start, 0];
  const points = kinds.map((kind, index) => {
    const point = { time: (time += 1000 * steps_s[index]), kind, level: levels[index] };
    const bounds = isFill(point) ? [lower[filled], upper[filled++]] : [point.level, point.level];
    [point.lower, point.upper] = bounds;
    return point;
  });
  const [fills, holes] = [[], []];
  points.forEach((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    // No line joins spot readings, since the level between them is not known.
    point.alone =
      isReading(point) && (stream.look.spot || !(isReading(before) || isReading(after)));
    if (point.kind === MISSING) {
      holes.push({ from: before?.time ?? -Infinity, to: after?.time ?? point.time + MINUTE });
    } else if (isFill(point)) {
      if (!isFill(before)) fills.push(isReading(before) ? [before] : []);
      fills.at(-1).push(point, ...(isReading(after) ? [after] : []));
    }
  });
  return { points, fills, holes };
}

/** The forecast as a run of points from the newest reading, until its last horizon has passed. */
export function forecastRun({ forecast, latest }, now) {
  if (!forecast) return [];
  const ahead = forecast.horizons.map(({ horizon_minutes, value, ...rest }) => ({
    ...rest,
    time: forecast.time + horizon_minutes * MINUTE,
    level: value,
  }));
  // A faster sensor has read on since the forecast was made.
  const origin = { ...latest, lower: latest.level, upper: latest.level };
  const run = [origin, ...ahead.filter(({ time }) => time > latest.time)];
  return run.length > 1 && run.at(-1).time > now ? run : [];
}

/** The levels that an axis must span to show these points and the stream's range. */
export function extent({ look, lows, highs }, points) {
  const drawn = points.filter((point) => point.kind !== MISSING);
  const uppers = Float64Array.from(drawn, (point) => point.upper).sort();
  const top = uppers[Math.ceil((look.spiky ? 0.99 : 1) * (uppers.length - 1))] ?? -Infinity;
  const bottom = drawn.reduce((least, point) => Math.min(least, point.lower), Infinity);
  const least = Math.min(bottom, lows.at(-1) ?? look.axis[0]);
  const most = Math.max(top, highs[0] ?? look.axis[1]);
  const margin = 0.08 * (most - least);
  return [Math.max(0, least - margin), most + margin];
}
