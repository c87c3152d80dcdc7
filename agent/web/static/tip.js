// What a chart says under the cursor.

import { html } from "./dom.js";
import { isFill, isReading, readingWithUnit, statusOf } from "./points.js";
import { moment } from "./time.js";
import { amount, chance, level } from "./words.js";

const nearest = (points, time) =>
  points.reduce((a, b) => (Math.abs(b.time - time) < Math.abs(a.time - time) ? b : a));

/** Off the line, only a point within `reach` of `time` speaks for it. */
export function tipLines({ stream, points, holes, forecast }, time, reach) {
  const line = (classes, ...parts) => html("div", { class: classes }, ...parts);
  const when = (time) => line("note", moment(stream, time));
  const interval = ({ lower, upper }) =>
    line("", `90% interval ${level(stream, lower)}–${level(stream, upper)}`);

  const point = nearest(
    points.filter((point) => isReading(point) || isFill(point)),
    time,
  );
  const isOnLine =
    !stream.look.spot &&
    time >= points[0].time &&
    time <= stream.latest.time &&
    !holes.some(({ from, to }) => from < time && time < to);
  if (isOnLine || Math.abs(point.time - time) <= reach) {
    const value = html("b", {}, `${readingWithUnit(stream, point)} `);
    return isFill(point)
      ? [line("fill-text", value, statusOf(point)), interval(point), when(point.time)]
      : [line("", value, statusOf(point)), when(point.time)];
  }
  if (time > stream.latest.time && time <= forecast.at(-1)?.time + reach) {
    const ahead = nearest(forecast.slice(1), time);
    const value = html("b", {}, `${amount(stream, ahead.level)} `);
    return [
      line("forecast-text", value, "forecast, not a reading"),
      interval(ahead),
      line("", `${chance(ahead.p_low)} chance of a low by then`),
      when(ahead.time),
    ];
  }
  return [line("", html("b", {}, "No data")), when(time)];
}
