// What a trace chart paints on uPlot's canvas, under and over the measured line.

import { isFill, isReading } from "./points.js";
import { kindName, scaleOf } from "./words.js";

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** Runs `paint` with the plot's area as the clip, and with places from times and levels. */
export function within(plot, stream, paint) {
  const { ctx, bbox } = plot;
  const [from, to] = [plot.scales.x.min, plot.scales.x.max];
  const scale = scaleOf(stream);
  const x = (time) => plot.valToPos(time, "x", true);
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width + 4 * devicePixelRatio, bbox.height);
  ctx.clip();
  paint({
    ctx,
    bbox,
    from,
    to,
    x,
    y: (level) => plot.valToPos(level * scale, "y", true),
    px: devicePixelRatio,
    column(start, end, top = bbox.top, height = bbox.height) {
      const [left, right] = [x(Math.max(start, from)), x(Math.min(end, to))];
      if (start < to && end > from) ctx.fillRect(left, top, Math.max(right - left, 1), height);
    },
  });
  ctx.restore();
}

export function paintRange({ ctx, bbox, y, px }, stream) {
  if (!stream.lows.length && !stream.highs.length) return;
  const top = stream.highs.length ? y(stream.highs[0]) : bbox.top;
  const bottom = stream.lows.length ? y(stream.lows[0]) : bbox.top + bbox.height;
  ctx.fillStyle = colour("range");
  ctx.fillRect(bbox.left, top, bbox.width, bottom - top);
  ctx.globalAlpha = 0.45;
  for (const [tone, edges] of Object.entries({ low: stream.lows, high: stream.highs })) {
    ctx.fillStyle = colour(tone);
    for (const edge of edges) ctx.fillRect(bbox.left, Math.round(y(edge)), bbox.width, px);
  }
  ctx.globalAlpha = 1;
}

export function paintHoles({ ctx, column }, holes) {
  ctx.fillStyle = colour("missing");
  for (const { from, to } of holes) column(from, to);
}

/** Each episode is a ribbon along the top. One that lies within another makes it thicker. */
export function paintEpisodes({ ctx, bbox, from, to, x, px, column }, stream, labelled) {
  ctx.font = `600 ${11 * px}px ${colour("font")}`;
  [ctx.textAlign, ctx.textBaseline] = ["left", "top"];
  let clear = 0;
  for (const { kind, low, nested, start, end } of stream.episodes ?? []) {
    const until = end ?? stream.latest.time;
    ctx.fillStyle = colour(low ? "low" : "high");
    column(start, until, bbox.top, (nested ? 6 : 3) * px);
    if (nested || until < from || start > to) continue;
    ctx.globalAlpha = 0.07;
    column(start, until);
    ctx.globalAlpha = 1;
    const [name, left] = [kindName(kind), x(Math.max(start, from)) + 3 * px];
    const right = left + ctx.measureText(name).width;
    if (labelled && left > clear && right < bbox.left + bbox.width) {
      ctx.fillText(name, left, bbox.top + 9 * px);
      clear = right + 6 * px;
    }
  }
}

export function paintFills({ ctx, from, to, x, y, px }, fills) {
  const [band, line] = [new Path2D(), new Path2D()];
  for (const run of fills.filter((run) => run[0].time <= to && run.at(-1).time >= from)) {
    band.moveTo(x(run[0].time), y(run[0].upper));
    line.moveTo(x(run[0].time), y(run[0].level));
    for (const point of run) band.lineTo(x(point.time), y(point.upper));
    for (const point of run.toReversed()) band.lineTo(x(point.time), y(point.lower));
    for (const point of run) line.lineTo(x(point.time), y(point.level));
  }
  ctx.fillStyle = colour("interval");
  ctx.fill(band);
  [ctx.strokeStyle, ctx.lineWidth] = [colour("fill"), 1.8 * px];
  ctx.setLineDash([3 * px, 2 * px]);
  ctx.stroke(line);
  ctx.setLineDash([]);
}

/** Readings are solid dots and fills are rings, where there is room. A lone reading always shows. */
export function paintDots({ ctx, bbox, x, y, px }, points, all) {
  const roomy = all && bbox.width / px / points.length > 7;
  const [dots, rings] = [new Path2D(), new Path2D()];
  for (const point of points) {
    if (point.alone || (roomy && (isReading(point) || isFill(point)))) {
      const [path, radius] = isFill(point) ? [rings, 2.4 * px] : [dots, (all ? 2 : 1) * px];
      path.moveTo(x(point.time) + radius, y(point.level));
      path.arc(x(point.time), y(point.level), radius, 0, 2 * Math.PI);
    }
  }
  ctx.fillStyle = colour("ink");
  ctx.fill(dots);
  [ctx.fillStyle, ctx.strokeStyle, ctx.lineWidth] = [colour("card"), colour("fill"), 1.4 * px];
  ctx.fill(rings);
  ctx.stroke(rings);
}
