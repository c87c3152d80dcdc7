// A stream's newest reading, and how far it can be trusted to be the level now.

import { html, span } from "./dom.js";
import { reading } from "./points.js";
import { DAY, duration, fullDate } from "./time.js";
import { unitOf } from "./words.js";

const TRENDS = [
  ["↓", "falling fast"],
  ["↘", "falling"],
  ["→", "steady"],
  ["↗", "rising"],
  ["↑", "rising fast"],
];

/** A replayed file's dates may be of any year. */
export const isRecorded = ({ latest }, now) =>
  latest.time < now - 7 * DAY || latest.time > now + DAY;
export const isOverdue = (stream, now) => now > stream.latest.overdue_at || isRecorded(stream, now);

/** Where a chart of the stream ends if it follows the clock. */
export const present = (stream, now) =>
  isRecorded(stream, now) ? stream.latest.time : Math.max(now, stream.latest.time);

/** The time since the newest reading, once a reading has been missed. */
export const openGap = (stream, end) =>
  end > stream.latest.overdue_at ? { from: stream.latest.time, to: end } : undefined;

/** A spot or overdue value gives its age in place of a trend. A stale one is struck out. */
export function latest(stream, now) {
  const { time, zone, trend, current_until } = stream.latest;
  const value = html("b", {}, reading(stream, stream.latest));
  const unit = html("small", {}, unitOf(stream));
  if (stream.look.spot || isOverdue(stream, now) || now > current_until) {
    const recorded = isRecorded(stream, now);
    const age = recorded ? fullDate(stream, time) : `${duration(Math.max(now - time, 0))} ago`;
    const tone = recorded || now > current_until ? "stale" : zone;
    return span(`latest ${tone}`, value, unit, html("small", {}, age));
  }
  const [arrow, meaning] = trend === null ? ["", "no trend"] : TRENDS[trend + 2];
  const sign = html("i", { role: "img", "aria-label": meaning }, arrow);
  return span(`latest ${zone}`, value, sign, unit);
}
