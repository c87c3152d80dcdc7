// A stream's points, unpacked once for the sparkline and the charts.

import { MINUTE, level } from "./words.js";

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

/** The points; each run of fills, with the readings at its ends; and the gaps left missing. */
export function unpack({ start, steps_s, levels, kinds, lower, upper }) {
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
    point.alone = isReading(point) && !isReading(before) && !isReading(after);
    if (point.kind === MISSING) {
      holes.push({ from: before?.time ?? -Infinity, to: after?.time ?? point.time + MINUTE });
    } else if (isFill(point)) {
      if (!isFill(before)) fills.push(isReading(before) ? [before] : []);
      fills.at(-1).push(point, ...(isReading(after) ? [after] : []));
    }
  });
  return { points, fills, holes };
}

/** The levels that an axis must span to show these points and the stream's range. */
export function extent(stream, points) {
  let [least, most] = [stream.lows.at(-1) ?? Infinity, stream.highs[0] ?? -Infinity];
  for (const point of points) {
    if (point.kind !== MISSING) {
      [least, most] = [Math.min(least, point.lower), Math.max(most, point.upper)];
    }
  }
  if (!(least <= most)) return Number.isFinite(least) ? [least - 10, least + 30] : [0, 100];
  const margin = Math.max(0.08 * (most - least), 1);
  return [Math.max(0, least - margin), most + margin];
}
