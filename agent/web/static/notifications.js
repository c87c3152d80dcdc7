// What has been sent to people, with the buttons that answer it, and any send that is failing.

import { address } from "./address.js";
import { Poll, ask, causeOf, post } from "./api.js";
import { html, span } from "./dom.js";
import { duration } from "./time.js";
import { chosenUnit } from "./words.js";

const SNOOZES = [
  [30, "30 min"],
  [120, "2 h"],
];

/** Returns the poll. `shown` and `failed` hear how each round went. */
export function startNotifications(container, { failed = () => {}, shown = () => {} } = {}) {
  const list = html("ul");
  const failures = html("p", { class: "low", role: "alert" });
  const summary = span("note");
  const outcome = html("span", { class: "note", role: "status" });
  const test = html("button", {}, "Send a test");
  container.classList.add("card");
  container.setAttribute("aria-label", "Notifications");
  container.replaceChildren(list, failures, html("div", { class: "foot" }, summary, outcome, test));

  const poll = new Poll({
    everyMs: 2000,
    request: () =>
      ask("notifications", {
        subject: address().subject ?? "",
        ...(chosenUnit.get() && { unit: chosenUnit.get() }),
      }),
    show(status) {
      container.hidden = false;
      container.classList.remove("lost");
      showEvents(list, status, act);
      setText(failures, failuresIn(status));
      setText(summary, summaryOf(status));
      test.hidden = !status.recipients.length;
      shown();
    },
    fail(error) {
      // A worker on Kafka sends nothing itself.
      if (error.status === 404) poll.stop();
      container.classList.add("lost");
      failed(error);
    },
  });

  async function act(action, body, report = () => "") {
    try {
      setText(outcome, report(await post(`notifications/${action}`, body)));
    } catch (error) {
      setText(outcome, `That did not work: ${causeOf(error)}.`);
    }
    poll.start();
  }

  test.onclick = async () => {
    test.disabled = true;
    setText(outcome, "Sending…");
    await act("test", {}, (results) =>
      results.map(({ name, problem }) => `${name}: ${problem ?? "test sent"}.`).join(" "),
    );
    test.disabled = false;
  };
  document.addEventListener("visibilitychange", () => document.hidden || poll.start());
  poll.start();
  return poll;
}

function setText(node, text) {
  node.hidden = !text;
  if (node.textContent !== text) node.textContent = text;
}

/** Rows keep their places under the pointer, so that a press does not land on someone else's. */
function showEvents(list, { events, now }, act) {
  const rows = new Map([...list.children].map((row) => [row.key, row]));
  const mayMove = !list.matches(":hover, :focus-within");
  for (const [index, event] of events.entries()) {
    const key = JSON.stringify([event.subject, event.event]);
    const row = rows.get(key) ?? list.appendChild(Object.assign(newRow(event, act), { key }));
    if (mayMove && list.children[index] !== row) list.insertBefore(row, list.children[index]);
    rows.delete(key);
    row.update(event, now);
  }
  for (const row of rows.values()) row.remove();
}

function newRow({ subject, event }, act) {
  const [chip, title, text, state] = [span("chip"), html("b"), span(""), span("note")];
  const button = (label, action, more) =>
    Object.assign(html("button", {}, label), {
      onclick: () => act(action, { subject, event, ...more }),
    });
  const acknowledge = button("Acknowledge", "acknowledge");
  const snoozes = SNOOZES.map(([minutes, name]) => button(`Snooze ${name}`, "snooze", { minutes }));
  const words = html("p", {}, chip, " ", html("bdi", {}, title), " ", text, " ", state);
  return Object.assign(html("li", {}, words, html("div", {}, acknowledge, snoozes)), {
    update(event, now) {
      chip.className = `chip ${event.severity}`;
      setText(chip, event.severity);
      setText(title, `${event.title}.`);
      setText(text, event.text);
      setText(state, stateOf(event, now));
      acknowledge.disabled = event.acknowledged;
    },
  });
}

function stateOf({ recipients, told, acknowledged, snoozed_until }, now) {
  const untold = recipients.filter((name) => !told.includes(name));
  return [
    !recipients.length && "No URL takes this alert.",
    told.length && `Sent to ${told.join(", ")}.`,
    untold.length && `Not yet sent to ${untold.join(", ")}.`,
    acknowledged && "Acknowledged.",
    snoozed_until && `Snoozed for another ${duration(Math.max(0, snoozed_until - now))}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

const failuresIn = ({ recipients, now }) =>
  recipients
    .filter(({ failing }) => failing)
    .map(
      ({ name, problem, failing, failing_since }) =>
        `${name} has not been reached for ${duration(now - failing_since)} (${problem}). ` +
        `${failing === 1 ? "One message is" : `${failing} messages are`} being tried again.`,
    )
    .join(" ");

function summaryOf({ recipients, events, open }) {
  if (!recipients.length) return "Alerts are sent to nobody. Set VITALMEND_NOTIFY to send them.";
  const more = open > events.length ? ` ${open - events.length} more are open.` : "";
  return `Alerts are sent to ${recipients.map(({ name }) => name).join(", ")}.${more}`;
}
