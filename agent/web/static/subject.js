// One subject: asks for its history, and shows it in the cards beside the ward.

import { alertLines } from "./alerts.js";
import { Poll, ask, causeOf } from "./api.js";
import { showBurden } from "./burden.js";
import { byId, html, say } from "./dom.js";
import { showDrift } from "./drift.js";
import { showEpisodes } from "./episodes.js";
import { story } from "./story.js";
import { HOUR, MINUTE, zoneNames } from "./time.js";
import { Traces } from "./traces.js";

export class SubjectView {
  #traces = new Traces();
  #subject;
  #now;
  #driftHour = null;
  #isClosed = false;

  poll = new Poll({
    everyMs: 1000,
    request: () => ask("subject", { subject: this.name, version: this.#subject?.version ?? "" }),
    show: (answer) => this.#update(answer),
    fail: (error) => this.#fail(error),
  });

  constructor(name) {
    this.name = name;
    byId("name").replaceChildren(html("bdi", {}, name));
    byId("subject").scrollTop = 0;
    this.#sayOnly("Loading…");
    this.poll.start();
  }

  close() {
    this.#isClosed = true;
    this.poll.stop();
    this.#traces.clear();
  }

  look(span, end) {
    this.#traces.look(span, end);
  }

  show() {
    if (!this.#subject) return;
    const [subject, now] = [this.#subject, this.#now];
    const streams = subject.streams.filter((stream) => stream.points);
    byId("subject").classList.toggle("bare", !streams.length);
    byId("open-alerts").replaceChildren(...alertLines(subject));
    byId("story").replaceChildren(...story(subject.streams, now));
    if (!streams.length) return;
    byId("zone").textContent = zoneNames(streams[0]);
    this.#traces.show(streams, now);
    showEpisodes(streams, now, this.#traces);
    showBurden(streams, now);
  }

  #update({ subject, now }) {
    const isFirst = !this.#subject;
    const hasAged = Math.floor(now / MINUTE) !== Math.floor(this.#now / MINUTE);
    this.#now = now;
    this.#markLost("");
    if (subject.streams) this.#subject = subject;
    if (subject.streams || hasAged) this.show();
    if (isFirst) byId("episodes").scrollTop = 0;
    this.#followDrift();
  }

  #fail(error) {
    if (error.status === 404 || error.status === 400) this.#sayOnly("There is no such subject.");
    else this.#markLost(`Not updating: ${causeOf(error)}.`);
  }

  #markLost(reason) {
    say("subject-trouble", reason);
    byId("subject").classList.toggle("stalled", Boolean(reason));
  }

  /** In place of the data, so that nothing old is taken for current. */
  #sayOnly(line) {
    [this.#subject, this.#driftHour] = [undefined, null];
    this.#traces.clear();
    this.#markLost("");
    showDrift();
    byId("subject").classList.add("bare");
    for (const id of ["open-alerts", "episodes", "burden"]) byId(id).replaceChildren();
    byId("story").replaceChildren(line);
  }

  /** Embeddings are hourly, so this asks once an hour of the subject's own clock. */
  async #followDrift() {
    const glucose = this.#subject.streams.find(({ look, latest }) => look.cgm && latest);
    const hour = glucose ? Math.floor(glucose.latest.time / HOUR) : null;
    if (hour === this.#driftHour) return;
    this.#driftHour = hour;
    try {
      const answer = glucose && (await ask("embedding", { subject: this.name }));
      if (!this.#isClosed) showDrift(answer?.drift, glucose);
    } catch {
      this.#driftHour = null; // the next update asks again
    }
  }
}
