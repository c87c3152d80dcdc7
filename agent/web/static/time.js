// Times as the page spells them: on the subject's own clock, which need not be the browser's.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const STEPS = [5, 10, 15, 30]
  .map((n) => n * MINUTE)
  .concat([1, 2, 3, 6, 12, 24, 48, 96].map((n) => n * HOUR));

const formatter = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
const DATE = formatter({ weekday: "short", day: "numeric", month: "short" });
const FULL_DATE = formatter({ dateStyle: "medium" });
const TIME = formatter({ hour: "2-digit", minute: "2-digit" });

const offsetAt = ({ offsets }, time) =>
  (offsets.findLast(([from]) => from <= time) ?? offsets[0])[1];
const local = (stream, time) => time + offsetAt(stream, time) * MINUTE;

export const date = (stream, time) => DATE.format(local(stream, time)).replace(",", "");
export const fullDate = (stream, time) => FULL_DATE.format(local(stream, time));
export const clock = (stream, time) => TIME.format(local(stream, time));

/** A time from before a change of clocks names its offset, since an hour may come twice. */
export function moment(stream, time) {
  const offset = offsetAt(stream, time);
  const zone = offset === offsetAt(stream, Infinity) ? "" : ` ${zoneName(offset)}`;
  return `${date(stream, time)}, ${clock(stream, time)}${zone}`;
}

const zoneName = (offset) =>
  offset ? `UTC${offset < 0 ? "−" : "+"}${TIME.format(Math.abs(offset) * MINUTE)}` : "UTC";

export const zoneNames = (stream) =>
  [...new Set(stream.offsets.map(([, offset]) => zoneName(offset)))].join(", then ");

export function duration(ms) {
  const minutes = Math.round(ms / MINUTE);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${Math.round(ms / DAY).toLocaleString("en")} days`;
  return `${Math.floor(minutes / 60)} h` + (minutes % 60 ? ` ${minutes % 60} min` : "");
}

/** At most about `most` round local times. */
export function ticks(stream, from, to, most) {
  const step = STEPS.find((step) => (to - from) / step <= most) ?? STEPS.at(-1);
  const found = [];
  for (const offset of new Set(stream.offsets.map(([, offset]) => offset))) {
    const first = Math.ceil((from + offset * MINUTE) / step) * step - offset * MINUTE;
    for (let time = first; time <= to; time += step) {
      if (offsetAt(stream, time) === offset) found.push(time);
    }
  }
  return found.sort((a, b) => a - b);
}

export const tickLabel = (stream, time) => (local(stream, time) % DAY ? clock : date)(stream, time);
