// One signal's zoomable trace, or the strip that shows its whole history.

import { html } from "./dom.js";
import * as paint from "./paint.js";
import { extent, isFill, isReading, reading, statusOf, unpack } from "./points.js";
import { DAY, HOUR, MINUTE, clock, date, level, moment, scaleOf, unitOf } from "./words.js";

const STEPS = [5, 10, 15, 30]
  .map((n) => n * MINUTE)
  .concat([1, 2, 3, 6, 12, 24, 48].map((n) => n * HOUR));

export class Chart {
  #plot;
  #tip = html("div", { class: "tip", hidden: "" });
  #resizer;

  /** `zoom(from, to)` and `move(time)` ask for another window. Only a strip has `move`. */
  constructor(holder, { height, zoom, move, follow }) {
    Object.assign(this, { holder, height, zoom, move, follow });
  }

  /** Shows the times from `from` to `to`. A strip also marks the window `marked`. */
  show(stream, [from, to], marked) {
    if (stream !== this.stream) Object.assign(this, { stream }, unpack(stream.points));
    this.marked = marked;
    this.visible = this.points.filter((point) => point.time >= from && point.time <= to);
    const scale = scaleOf(stream);
    const [min, max] = extent(stream, this.visible).map((at) => at * scale);
    const times = this.points.map((point) => point.time);
    const values = this.points.map((point) => (isReading(point) ? point.level * scale : null));
    this.limits = { x: [from, to], y: [min, max] };
    this.#plot ??= this.#create();
    this.#plot.setData([times, values]);
  }

  destroy() {
    this.#resizer?.disconnect();
    this.#plot?.destroy();
  }

  #create() {
    const axis = {
      stroke: paint.colour("faint"),
      font: `11px ${paint.colour("font")}`,
      grid: { stroke: paint.colour("line"), width: 1 },
      ticks: { show: false },
    };
    const strip = Boolean(this.move);
    const plot = new uPlot(
      {
        width: this.holder.clientWidth,
        height: this.height,
        padding: [8, 14, 0, 0],
        legend: { show: false },
        scales: {
          x: { time: false, range: () => this.limits.x },
          y: { range: () => this.limits.y },
        },
        axes: [
          {
            ...axis,
            size: 24,
            gap: 4,
            splits: (_, __, from, to) => this.#ticks(from, to),
            values: (_, ticks) => this.#labels(ticks),
          },
          {
            ...axis,
            size: 40,
            space: 28,
            grid: { show: false },
            ...(strip && { values: () => [] }),
          },
        ],
        series: [
          {},
          { stroke: paint.colour("ink"), width: strip ? 1 : 1.6, points: { show: false } },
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
          setCursor: [(plot) => strip || this.#showTip(plot)],
          setSelect: [(plot) => this.#select(plot)],
        },
      },
      [[], []],
      this.holder,
    );
    plot.over.append(this.#tip);
    plot.over.addEventListener("click", (event) => this.move?.(plot.posToVal(event.offsetX, "x")));
    this.#resizer = new ResizeObserver(() => {
      const width = this.holder.clientWidth;
      if (width && width !== plot.width) plot.setSize({ width, height: this.height });
    });
    this.#resizer.observe(this.holder);
    return plot;
  }

  /** Round times on the subject's clock, which need not be the browser's. */
  #ticks(from, to) {
    const most = Math.max(2, this.holder.clientWidth / 85);
    const step = STEPS.find((step) => (to - from) / step <= most) ?? STEPS.at(-1);
    const offset = this.stream.utc_offset_minutes * MINUTE;
    const first = Math.ceil((from + offset) / step) * step - offset;
    return Array.from({ length: Math.floor((to - first) / step) + 1 }, (_, n) => first + n * step);
  }

  #labels(ticks) {
    const offset = this.stream.utc_offset_minutes * MINUTE;
    return ticks.map((time) => ((time + offset) % DAY ? clock : date)(this.stream, time));
  }

  #paintUnder(area) {
    paint.paintRange(area, this.stream);
    paint.paintHoles(area, this.holes);
    paint.paintEpisodes(area, this.stream, !this.move);
    paint.paintFills(area, this.fills);
  }

  #paintOver(area) {
    paint.paintDots(area, this.visible, !this.move);
    if (this.marked) {
      area.ctx.fillStyle = paint.colour("veil");
      area.column(-Infinity, this.marked[0]);
      area.column(this.marked[1], Infinity);
    }
  }

  #select(plot) {
    const { left, width } = plot.select;
    if (!width) return;
    plot.setSelect({ width: 0, height: 0 }, false);
    this.zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
  }

  #showTip(plot) {
    const [stream, point] = [this.stream, this.points[plot.cursor.idx]];
    this.#tip.hidden = !point || plot.cursor.left < 0;
    if (this.#tip.hidden) return;
    const value =
      (isReading(point) || isFill(point)) && `${reading(stream, point)} ${unitOf(stream)} `;
    const interval =
      isFill(point) && `90% interval ${level(stream, point.lower)}–${level(stream, point.upper)}`;
    this.#tip.replaceChildren(
      html(
        "div",
        { class: isFill(point) ? "fill-text" : "" },
        html("b", {}, value),
        statusOf(point),
      ),
      html("div", {}, interval),
      html("div", { class: "note" }, moment(stream, point.time)),
    );
    const flip = plot.cursor.left > plot.over.clientWidth / 2;
    this.#tip.style.left = `${plot.cursor.left + (flip ? -this.#tip.offsetWidth - 10 : 10)}px`;
  }
}
