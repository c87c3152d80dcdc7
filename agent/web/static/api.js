// Asks the worker, again and again, at a pace that it can afford.

const TOKEN = "vitalmend-token";
const TIMEOUT_MS = 15_000;

export class Refusal extends Error {
  constructor(status, text) {
    super(text.trim());
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);

export async function ask(what, query) {
  const response = await fetch(`api/${what}?${new URLSearchParams(query)}`, {
    headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {},
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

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
    try {
      answer = await this.request();
      if (round === this.#round) this.show(answer);
    } catch (error) {
      if (answer) reportError(error); // it came, and could not be shown
      if (round === this.#round) this.fail(error);
    }
    if (round !== this.#round || document.hidden) return;
    // A worker that is slow to answer is busy with readings, so it is asked less often.
    const pause = Math.min(Math.max(this.everyMs, 10 * (performance.now() - started)), 10_000);
    this.#timer = setTimeout(() => this.start(), pause);
  }
}
