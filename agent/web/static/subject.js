// One subject: its traces, the window of time that they share, and its episodes.

import { showBurden, story } from "./burden.js";
import { Chart } from "./chart.js";
import { byId, html, press, showList, span } from "./dom.js";
import { latest } from "./ward.js";
import * as words from "./words.js";

const { DAY, HOUR, MINUTE } = words;

export class SubjectView {
  #charts = new Map();
  #strip;
  #span;
  #end = null; // null follows the newest reading

  constructor(name) {
    this.name = name;
    byId("name").replaceChildren(html("bdi", {}, name));
    byId("spans").onclick = ({ target }) => target.value && this.#look(target.value * HOUR, null);
    this.sayOnly("Loading…");
  }

  /** In place of the data, so that nothing old is taken for current. */
  sayOnly(line) {
    this.close();
    this.subject = undefined;
    byId("subject").classList.add("bare");
    byId("open-alerts").replaceChildren();
    byId("story").replaceChildren(line);
  }

  close() {
    for (const chart of [...this.#charts.values(), this.#strip]) chart?.destroy();
    this.#charts.clear();
    this.#strip = undefined;
    byId("charts").replaceChildren();
  }

  update({ subject, now }) {
    this.now = now;
    if (subject.streams) {
      this.subject = subject;
      this.show();
    } else {
      this.#showLatest();
    }
  }

  show() {
    if (!this.subject) return;
    this.streams = this.subject.streams.filter((stream) => stream.points);
    byId("subject").classList.toggle("bare", !this.streams.length);
    byId("open-alerts").replaceChildren(...words.alertChips(this.subject));
    byId("story").replaceChildren(...story(this.subject.streams));
    if (!this.streams.length) return;
    if (String([...this.#charts.keys()]) !== String(this.streams.map(({ signal }) => signal))) {
      this.#createCharts();
    }
    this.#span ??= (this.streams[0].signal === "glucose" ? 12 : 3) * HOUR;
    byId("zone").textContent = words.zoneName(this.streams[0]);
    this.#showCharts();
    this.#showLatest();
    this.#showEpisodes();
    showBurden(this.streams.filter((stream) => stream.day));
  }

  #createCharts() {
    this.close();
    const actions = {
      zoom: (from, to) => this.#look(Math.max(to - from, 20 * MINUTE), to),
      follow: () => this.#look(this.#span, null),
    };
    for (const { signal } of this.streams) {
      const holder = html("div", {
        role: "img",
        "aria-label": `${words.SIGNAL_NAMES[signal]} trace`,
      });
      byId("charts").append(html("figure", {}, html("figcaption"), holder));
      const height = this.streams.length === 1 ? 290 : this.#charts.size ? 120 : 200;
      this.#charts.set(signal, new Chart(holder, { height, ...actions }));
    }
    const move = (time) => this.#look(this.#span, time + this.#span / 2);
    this.#strip = new Chart(byId("overview"), { height: 76, move, ...actions });
  }

  #newest = () => Math.max(...this.streams.map((stream) => stream.latest.time));

  #look(span, end) {
    [this.#span, this.#end] = [span, end !== null && end < this.#newest() ? end : null];
    this.#showCharts();
  }

  #showCharts() {
    const newest = this.#newest();
    const end = this.#end ?? newest;
    const shown = [end - this.#span, end];
    for (const stream of this.streams) this.#charts.get(stream.signal).show(stream, shown);
    const first = Math.min(...this.streams.map(({ points }) => points.start));
    const long = this.streams.find(({ points }) => points.start <= (first + newest) / 2);
    this.#strip.show(long, [Math.min(first, newest - DAY / 2), newest], shown);
    press(byId("spans"), this.#end === null && this.#span / HOUR);
    byId("charts").dataset.hours = (this.#span / HOUR).toFixed(1);
  }

  #showLatest() {
    for (const stream of this.streams) {
      const caption = this.#charts.get(stream.signal)?.holder.previousSibling;
      caption?.replaceChildren(words.SIGNAL_NAMES[stream.signal], latest(stream, this.now));
    }
  }

  #showEpisodes() {
    const episodes = this.streams
      .flatMap((stream) => (stream.episodes ?? []).map((episode) => ({ stream, ...episode })))
      .sort((a, b) => (b.end === null) - (a.end === null) || b.start - a.start);
    byId("no-episodes").hidden = episodes.length > 0;
    showList(byId("episodes"), episodes, {
      key: ({ stream, kind, start }) => `${stream.signal} ${kind} ${start}`,
      create: () => {
        const row = html("button", { class: "episode" });
        row.onclick = () => this.#lookAt(row.item);
        return row;
      },
      content: episodeCells,
    });
  }

  #lookAt({ start, end }) {
    const until = end ?? this.#newest();
    const margin = Math.max((until - start) / 2, 45 * MINUTE);
    this.#look(until - start + 2 * margin, until + margin);
    byId("charts").scrollIntoView({ block: "nearest", behavior: "smooth" });
  }
}

function episodeCells({ stream, ...episode }) {
  const { measured_minutes: measured, filled_minutes: filled, probability, end } = episode;
  const length = end === null ? "under way" : words.duration(end - episode.start);
  const extreme = `${episode.low ? "down" : "up"} to ${words.level(stream, episode.extreme)}`;
  const likely = probability < 1 ? `, ${words.percent(probability)} likely` : "";
  return [
    span("", span(`chip ${episode.severity}`, words.kindName(episode.kind))),
    span("", words.moment(stream, episode.start)),
    span("", length, episode.end_reason === "signal_lost" && ", signal lost"),
    measured ? span("", extreme) : span("fill-text", `${extreme}, filled`),
    span("fill-text", filled > 0 && `${words.duration(filled * MINUTE)} filled${likely}`),
  ];
}
