// A subject's charts, with the window of time and the cursor that they share.

import { note } from "./address.js";
import { Chart } from "./chart.js";
import { byId, html, press } from "./dom.js";
import { isRecorded, latest, present } from "./latest.js";
import { forecastRun } from "./points.js";
import { DAY, HOUR, MINUTE, moment } from "./time.js";

const [SHORTEST, LONGEST] = [20 * MINUTE, 15 * DAY];
const SPANS = [...byId("spans").children].map((button) => button.value * HOUR);

export class Traces {
  #charts = new Map();
  #strip;
  #streams = [];
  #now;
  #span; // undefined until the reader chooses one
  #end = null; // null follows the clock
  #noting;
  chosen; // the `id` of the episode that was clicked

  constructor() {
    byId("spans").onclick = ({ target }) => target.value && this.#move(target.value * HOUR, null);
    byId("zoom").onclick = ({ target }) => target.value && this.#zoomBy(Number(target.value));
    byId("follow").onclick = () => this.#move(this.#span, null);
  }

  clear() {
    clearTimeout(this.#noting);
    for (const chart of [...this.#charts.values(), this.#strip]) chart?.destroy();
    this.#charts.clear();
    [this.#strip, this.#streams] = [undefined, []];
    byId("charts").replaceChildren();
  }

  show(streams, now) {
    if (String([...this.#charts.keys()]) !== String(streams.map(({ signal }) => signal))) {
      this.#createCharts(streams);
    }
    [this.#streams, this.#now] = [streams, now];
    for (const stream of streams) {
      const caption = this.#charts.get(stream.signal).holder.previousSibling;
      caption.replaceChildren(stream.look.label, latest(stream, now));
    }
    this.#draw();
  }

  look(span, end) {
    this.#span = span && Math.min(Math.max(span, SHORTEST), LONGEST);
    this.#end = end;
    this.#draw();
  }

  lookAt({ id, start, end }) {
    const until = end ?? this.#present();
    const margin = Math.max((until - start) / 2, 45 * MINUTE);
    this.chosen = id;
    this.#zoom(start - margin, Math.min(until + margin, this.#liveEnd()));
    byId("charts").scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  #createCharts(streams) {
    this.clear();
    const actions = {
      zoom: (from, to) => this.#zoom(from, to),
      follow: () => this.#move(this.#span, null),
    };
    const point = (left) => this.#charts.forEach((chart) => chart.pointAt(left));
    for (const { signal } of streams) {
      const holder = html("div", { role: "img" });
      byId("charts").append(html("figure", {}, html("figcaption"), holder));
      const height = streams.length === 1 ? 290 : this.#charts.size ? 120 : 200;
      this.#charts.set(signal, new Chart(holder, { height, point, ...actions }));
    }
    const move = (time) => this.#move(this.#span, time + this.#window().span / 2);
    this.#strip = new Chart(byId("overview"), { height: 76, move, ...actions });
  }

  #present = () => Math.max(...this.#streams.map((stream) => present(stream, this.#now)));

  #liveEnd() {
    const ahead = this.#streams.flatMap((stream) => forecastRun(stream, this.#now));
    return Math.max(this.#present(), ...ahead.map(({ time }) => time));
  }

  /** Until a span is chosen, it is long enough to show the last readings before a silence. */
  #window() {
    const [{ look, latest }] = this.#streams;
    const needed = Math.max(look.chart_hours * HOUR, 1.2 * (this.#present() - latest.time));
    const span = this.#span ?? SPANS.find((span) => span >= needed) ?? Math.min(needed, LONGEST);
    const end = Math.min(this.#end ?? Infinity, this.#liveEnd());
    return { span, end };
  }

  #zoom(from, to) {
    this.#move(to - from, to);
  }

  #zoomBy(factor) {
    const { span, end } = this.#window();
    const next = Math.min(Math.max(span * factor, SHORTEST), LONGEST);
    this.#move(next, this.#end && end + (next - span) / 2);
  }

  #move(span, end) {
    this.look(span, end !== null && end < this.#liveEnd() ? Math.round(end) : null);
    // Browsers limit how often the address may change, and a drag changes it at every frame.
    clearTimeout(this.#noting);
    this.#noting = setTimeout(() => note({ span: this.#span, end: this.#end }), 100);
  }

  #draw() {
    const streams = this.#streams;
    if (!streams.length) return;
    const { span, end } = this.#window();
    const shown = [end - span, end];
    const scene = { now: this.#now, present: this.#present(), chosen: this.chosen };
    for (const stream of streams) this.#charts.get(stream.signal).show(stream, shown, scene);
    const [first, last] = [Math.min(...streams.map(({ points }) => points.start)), this.#liveEnd()];
    const long = streams.find(({ points }) => points.start <= (first + last) / 2);
    this.#strip.show(long, [Math.min(first, last - DAY / 2), last], { ...scene, shown });

    const isRecording = streams.every((stream) => isRecorded(stream, this.#now));
    press(byId("spans"), this.#end === null && span / HOUR);
    byId("charts").dataset.hours = (span / HOUR).toFixed(1);
    byId("past").hidden = this.#end === null;
    byId("past-until").textContent = moment(streams[0], end);
    byId("follow").textContent = isRecording ? "Back to the end" : "Back to now";
    byId("forecast-key").hidden = last === scene.present;
  }
}
