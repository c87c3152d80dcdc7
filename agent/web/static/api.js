// Asks the worker, again and again, at a pace that it can afford.

import { stored } from "./storage.js";

const TIMEOUT_MS = 8000;
const LONGEST_PAUSE_MS = 3000;

export const token = stored("sessionStorage", "vitalmend-token");

export class Refusal extends Error {
  constructor(status, text) {
    super(text.trim());
    this.status = status;
  }
}

/** A clause that says why a request failed. */
export const causeOf = (error) =>
  error instanceof Refusal ? error.message : "vitalmend does not answer";

async function send(path, { headers, ...options } = {}) {
  const response = await fetch(`api/${path}`, {
    ...options,
    headers: { ...headers, ...(token.get() && { Authorization: `Bearer ${token.get()}` }) },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.status === 204 ? null : response.json();
}

export const ask = (what, query) => send(`${what}?${new URLSearchParams(query)}`);

export const post = (path, body) =>
  send(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

/** Repeats `request` while the tab is visible. An answer to a superseded request is dropped. */
export class Poll {
  #timer;
  #round = 0;

  constructor({ everyMs, request, show, fail }) {
    Object.assign(this, { everyMs, request, show, fail });
  }

  stop() {
    clearTimeout(this.#timer);
    this.#round += 1;
  }

  async start() {
    this.stop();
    const [round, started] = [this.#round, performance.now()];
    let answer;
    let pause = this.everyMs;
    try {
      answer = await this.request();
      // A worker that is slow to answer is busy with readings, so it is asked less often.
      pause = Math.max(pause, Math.min(10 * (performance.now() - started), LONGEST_PAUSE_MS));
      if (round === this.#round) this.show(answer);
    } catch (error) {
      if (answer) reportError(error); // it came, and could not be shown
      if (round === this.#round) this.fail(error);
    }
    if (round !== this.#round || document.hidden) return;
    this.#timer = setTimeout(() => this.start(), pause);
  }
}
