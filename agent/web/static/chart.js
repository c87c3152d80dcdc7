// One signal's zoomable trace, or the strip that shows its whole history.

import { html } from "./dom.js";
import { openGap } from "./latest.js";
import * as paint from "./paint.js";
import { extent, forecastRun, isReading, unpack } from "./points.js";
import { duration, moment, tickLabel, ticks } from "./time.js";
import { tipLines } from "./tip.js";
import { followFingers } from "./touch.js";
import { inUnit } from "./words.js";

const TICK_PX = 85;
const REACH_PX = 6;

const isOnLine = (point) => isReading(point) && !point.alone;

export class Chart {
  #plot;
  #tip = html("div", { class: "tip", hidden: "" });
  #resizer;

  /**
   * `zoom(from, to)`, `move(time)` and `follow()` ask for another window, and `point(left)` shares
   * the cursor. A strip has `move`, and the other charts have `point`.
   */
  constructor(holder, { height, zoom, move, follow, point }) {
    Object.assign(this, { holder, height, zoom, move, follow, point, isStrip: Boolean(move) });
  }

  /** Shows the times from `from` to `to`. A strip also marks the window that is `shown`. */
  show(stream, [from, to], { now, present, chosen, shown }) {
    if (stream !== this.stream) Object.assign(this, { stream }, unpack(stream));
    const [gap, forecast] = [openGap(stream, present), forecastRun(stream, now)];
    Object.assign(this, { present, chosen, shown, gap, forecast });
    const isVisible = (point) => point.time >= from && point.time <= to;
    this.visible = this.points.filter(isVisible);
    const levels = extent(stream, [...this.visible, ...forecast.filter(isVisible)]);
    this.limits = { x: [from, to], y: levels.map((level) => inUnit(stream, level)) };
    this.#plot ??= this.#create();
    this.#plot.setData([
      this.points.map((point) => point.time),
      this.points.map((point) => (isOnLine(point) ? inUnit(stream, point.level) : null)),
    ]);
    const silence = gap ? `, with no reading for the last ${duration(gap.to - gap.from)}` : "";
    const period = `from ${moment(stream, from)} to ${moment(stream, to)}`;
    if (!this.isStrip) this.holder.ariaLabel = `${stream.look.label} ${period}${silence}`;
  }

  /** Puts the cursor this far from the left edge, or takes it away if that is negative. */
  pointAt(left) {
    const [plot, tip] = [this.#plot, this.#tip];
    tip.hidden = left < 0 || !plot;
    if (plot && left !== plot.cursor.left)
      plot.setCursor({ left, top: left < 0 ? left : 1 }, false);
    if (tip.hidden) return;
    const time = plot.posToVal(left, "x");
    tip.replaceChildren(...tipLines(this, time, plot.posToVal(left + REACH_PX, "x") - time));
    const room = plot.over.clientWidth - tip.offsetWidth;
    tip.style.left = `${left + 10 < room ? left + 10 : Math.max(left - 10 - tip.offsetWidth, -30)}px`;
  }

  destroy() {
    this.#resizer?.disconnect();
    this.#plot?.destroy();
  }

  #create() {
    const plot = new uPlot(this.#options(), [[], []], this.holder);
    plot.over.append(this.#tip);
    if (this.isStrip) plot.over.onclick = (event) => this.move(plot.posToVal(event.offsetX, "x"));
    else followFingers(plot.over, () => this.limits.x, this.zoom);
    this.#resizer = new ResizeObserver(() => {
      const width = this.holder.clientWidth;
      if (width && width !== plot.width) plot.setSize({ width, height: this.height });
    });
    this.#resizer.observe(this.holder);
    return plot;
  }

  #options() {
    const colour = (name) => () => paint.colour(name); // it follows the light or dark scheme
    const axis = {
      stroke: colour("faint"),
      font: `11px ${paint.colour("font")}`,
      grid: { stroke: colour("line"), width: 1 },
      ticks: { show: false },
    };
    const times = {
      size: 24,
      gap: 4,
      splits: (plot, _, from, to) => ticks(this.stream, from, to, plot.width / TICK_PX),
      values: (_, times) => times.map((time) => tickLabel(this.stream, time)),
    };
    const levels = {
      size: 40,
      space: 28,
      grid: { show: false },
      ...(this.isStrip && { values: () => [] }),
    };
    return {
      width: this.holder.clientWidth,
      height: this.height,
      padding: [8, 14, 0, 0],
      legend: { show: false },
      scales: { x: { time: false, range: () => this.limits.x }, y: { range: () => this.limits.y } },
      axes: [
        { ...axis, ...times },
        { ...axis, ...levels },
      ],
      series: [
        {},
        { stroke: colour("ink"), width: this.isStrip ? 1 : 1.6, points: { show: false } },
      ],
      cursor: {
        y: false,
        points: { show: false },
        drag: { setScale: false, dist: 5 },
        bind: { dblclick: () => () => this.follow() },
      },
      hooks: {
        drawAxes: [(plot) => paint.within(plot, this.stream, (area) => this.#paintUnder(area))],
        draw: [(plot) => paint.within(plot, this.stream, (area) => this.#paintOver(area))],
        setCursor: [(plot) => this.point?.(plot.cursor.left)],
        setSelect: [(plot) => this.#select(plot)],
      },
    };
  }

  #paintUnder(area) {
    const { stream, gap, present, isStrip } = this;
    paint.paintRange(area, stream, gap?.from ?? present);
    paint.paintHoles(area, this.holes);
    if (gap) paint.paintOpenGap(area, gap, !isStrip);
    paint.paintThresholds(area, stream);
    paint.paintEpisodes(area, stream, present, !isStrip);
    paint.paintChosen(area, stream, this.chosen, present);
    paint.paintFills(area, this.fills);
    if (this.forecast.length) paint.paintForecast(area, this.forecast, present, !isStrip);
  }

  #paintOver(area) {
    paint.paintDots(area, this.visible, !this.isStrip);
    if (this.shown) paint.paintVeil(area, this.shown);
  }

  #select(plot) {
    const { left, width } = plot.select;
    if (!width) return;
    plot.setSelect({ width: 0, height: 0 }, false);
    this.zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
  }
}
