// What a trace chart paints on uPlot's canvas, under and over the measured line.

import { isFill, isReading } from "./points.js";
import { duration } from "./time.js";
import { inUnit, kindName } from "./words.js";

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** Runs `paint` with the plot's area as the clip, and with places from times and levels. */
export function within(plot, stream, paint) {
  const { ctx, bbox } = plot;
  const [from, to] = [plot.scales.x.min, plot.scales.x.max];
  const x = (time) => plot.valToPos(time, "x", true);
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width + 4 * devicePixelRatio, bbox.height);
  ctx.clip();
  ctx.font = `600 ${11 * devicePixelRatio}px ${colour("font")}`;
  [ctx.textAlign, ctx.textBaseline] = ["left", "top"];
  paint({
    ctx,
    bbox,
    from,
    to,
    x,
    y: (level) => plot.valToPos(inUnit(stream, level), "y", true),
    px: devicePixelRatio,
    bottom: bbox.top + bbox.height,
    column(start, end, top = bbox.top, height = bbox.height) {
      const [left, right] = [x(Math.max(start, from)), x(Math.min(end, to))];
      if (start < to && end > from) ctx.fillRect(left, top, Math.max(right - left, 1), height);
    },
  });
  ctx.restore();
}

/** The range is green only from the first reading to `until`, so silence never looks well. */
export function paintRange({ ctx, bbox, bottom, y, column }, { lows, highs, points }, until) {
  if (!lows.length && !highs.length) return;
  const top = highs.length ? y(highs[0]) : bbox.top;
  ctx.fillStyle = colour("range");
  column(points.start, until, top, (lows.length ? y(lows[0]) : bottom) - top);
}

export function paintThresholds({ ctx, bbox, y, px }, { lows, highs }) {
  ctx.globalAlpha = 0.45;
  for (const [tone, edges] of Object.entries({ low: lows, high: highs })) {
    ctx.fillStyle = colour(tone);
    for (const edge of edges) ctx.fillRect(bbox.left, Math.round(y(edge)), bbox.width, px);
  }
  ctx.globalAlpha = 1;
}

export function paintHoles({ ctx, column }, holes) {
  ctx.fillStyle = colour("missing");
  for (const { from, to } of holes) column(from, to);
}

export function paintOpenGap({ ctx, bbox, from, to, x, px, column }, gap, labelled) {
  ctx.fillStyle = hatching(ctx, px);
  column(gap.from, gap.to);
  const [left, right] = [x(Math.max(gap.from, from)), x(Math.min(gap.to, to))];
  const label = [`No readings for ${duration(gap.to - gap.from)}`, "No readings"].find(
    (text) => ctx.measureText(text).width + 12 * px < right - left,
  );
  if (!labelled || !label) return;
  const [width, top] = [ctx.measureText(label).width, bbox.top + 28 * px];
  ctx.fillStyle = colour("card");
  ctx.fillRect((left + right - width) / 2 - 4 * px, top - 3 * px, width + 8 * px, 17 * px);
  ctx.fillStyle = colour("ink");
  ctx.fillText(label, (left + right - width) / 2, top);
}

function hatching(ctx, px) {
  const side = Math.round(8 * px);
  const tile = new OffscreenCanvas(side, side).getContext("2d");
  [tile.strokeStyle, tile.lineWidth] = [colour("hatch"), px];
  tile.stroke(new Path2D(`M0 ${side}L${side} 0`));
  return ctx.createPattern(tile.canvas, "repeat");
}

/**
 * Each episode is a ribbon along the top, which one within it makes thicker. Only the levels past
 * its threshold are tinted, since a tint over the green range would look like the grey of a gap.
 */
export function paintEpisodes(area, { episodes = [], latest }, present, labelled) {
  const { ctx, bbox, bottom, from, to, x, y, px, column } = area;
  let clear = 0;
  for (const { kind, low, nested, start, end, threshold } of episodes) {
    const until = end ?? present;
    ctx.fillStyle = colour(low ? "low" : "high");
    column(start, until, bbox.top, (nested ? 6 : 3) * px);
    if (nested || until < from || start > to) continue;
    ctx.globalAlpha = 0.18;
    column(start, end ?? latest.time, y(threshold), (low ? bottom : bbox.top) - y(threshold));
    ctx.globalAlpha = 1;
    const [name, left] = [kindName(kind), x(Math.max(start, from)) + 3 * px];
    const right = left + ctx.measureText(name).width;
    if (labelled && left > clear && right < bbox.left + bbox.width) {
      ctx.fillText(name, left, bbox.top + 9 * px);
      clear = right + 6 * px;
    }
  }
}

export function paintChosen({ ctx, bbox, x, px }, { episodes = [] }, chosen, present) {
  const episode = episodes.find(({ id }) => id === chosen);
  if (!episode) return;
  const [left, right] = [x(episode.start), x(episode.end ?? present)];
  [ctx.strokeStyle, ctx.lineWidth] = [colour("ink"), px];
  ctx.strokeRect(left, bbox.top + px / 2, right - left, bbox.height - px);
}

/** Runs of guesses: a broken line inside its interval. */
function paintGuesses({ ctx, from, to, x, y, px }, runs, { line: ink, band: tint, dashes }) {
  const [band, line] = [new Path2D(), new Path2D()];
  for (const run of runs.filter((run) => run[0].time <= to && run.at(-1).time >= from)) {
    band.moveTo(x(run[0].time), y(run[0].upper));
    line.moveTo(x(run[0].time), y(run[0].level));
    for (const point of run) band.lineTo(x(point.time), y(point.upper));
    for (const point of run.toReversed()) band.lineTo(x(point.time), y(point.lower));
    for (const point of run) line.lineTo(x(point.time), y(point.level));
  }
  ctx.fillStyle = colour(tint);
  ctx.fill(band);
  [ctx.strokeStyle, ctx.lineWidth] = [colour(ink), 1.8 * px];
  ctx.setLineDash(dashes.map((length) => length * px));
  ctx.stroke(line);
  ctx.setLineDash([]);
}

export function paintFills(area, fills) {
  paintGuesses(area, fills, { line: "fill", band: "interval", dashes: [3, 2] });
}

/** The forecast is dotted and blue, and a line marks the present. */
export function paintForecast(area, forecast, present, labelled) {
  const { ctx, bbox, bottom, x, px } = area;
  paintGuesses(area, [forecast], { line: "forecast", band: "forecast-band", dashes: [1.5, 3] });
  ctx.fillStyle = colour("forecast");
  ctx.fillRect(x(present), bbox.top, px, bbox.height);
  const fits = x(present) + ctx.measureText("Forecast").width + 4 * px < bbox.left + bbox.width;
  if (labelled && fits) ctx.fillText("Forecast", x(present) + 4 * px, bottom - 14 * px);
}

export function paintVeil({ ctx, column }, [from, to]) {
  ctx.fillStyle = colour("veil");
  column(-Infinity, from);
  column(to, Infinity);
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
