// Ties the page together: the token, the address, the polls, and whether it is live.

import { address, linkTo, note } from "./address.js";
import { Poll, ask, causeOf, token } from "./api.js";
import { byId, press, say } from "./dom.js";
import { startNotifications } from "./notifications.js";
import { SubjectView } from "./subject.js";
import { Ward } from "./ward.js";
import { chosenUnit, glucoseUnit } from "./words.js";

const STALE_AFTER_MS = 5000;

const main = document.querySelector("main");
const sideBySide = matchMedia("(min-width: 1000px)");
const ward = new Ward(() => wardPoll.start());
let heardAt; // undefined until the ward has been shown
let subject;
let wardView = address().view;
let wardScroll = 0;

const wardPoll = new Poll({
  everyMs: 1000,
  request: () => ask("ward", ward.question()),
  show(answer) {
    const { unheard, workers, notice } = answer;
    const isFirst = !heardAt;
    heardAt = new Date();
    [main.hidden, byId("sign-in").hidden] = [false, true];
    const live = workers > 1 ? `Live, ${workers} workers` : "Live";
    setLink(unheard.length ? "partial" : "live", unheard.length ? "Partly live" : live);
    say("notice", notice);
    say(
      "trouble",
      unheard.length &&
        "Part of the ward is not updated: its worker does not answer through Kafka. " +
          "Grey rows are as they last were, and others may be absent.",
    );
    ward.update(answer);
    if (isFirst) startNotifications(byId("notifications"));
    const [worst] = answer.ward.rows;
    if (worst && !address().subject && sideBySide.matches) location.replace(linkTo(worst.subject));
    else if (isFirst) followAddress();
  },
  fail(error) {
    if (error.status === 401) return askForToken();
    const since = heardAt ? `Not updated since ${heardAt.toLocaleTimeString()}` : "Waiting";
    setLink("lost", "Not updating");
    say("trouble", `${since}: ${causeOf(error)}.`);
  },
});

function setLink(state, text) {
  byId("link").textContent = text;
  document.body.dataset.link = state;
}

function askForToken() {
  if (heardAt) {
    // Only a reload is sure to leave nothing of the ward in this tab.
    token.set(null);
    return location.reload();
  }
  wardPoll.stop();
  setLink("lost", "Locked");
  say("trouble", "");
  [byId("sign-in").hidden, byId("refused").hidden] = [false, !token.get()];
  byId("token").focus();
}

function resume() {
  if (document.hidden) return;
  // A hidden tab does not ask, so what it shows on its return may be hours old.
  if (new Date() - heardAt > STALE_AFTER_MS) setLink("lost", "Connecting");
  wardPoll.start();
  subject?.poll.start();
}

function followAddress() {
  if (!heardAt) return;
  const { view, subject: name, span, end } = address();
  if (view !== wardView) ward.turnTo([]);
  wardView = view;
  if (name !== subject?.name) openSubject(name);
  subject?.look(span, end);
  byId("back").href = linkTo();
  const title = name ?? (view === "week" ? "This week" : "Ward");
  document.title = `${title} · vitalmend`;
  ward.show();
}

function openSubject(name) {
  if (!subject) wardScroll = scrollY;
  subject?.close();
  main.classList.toggle("with-subject", Boolean(name));
  subject = name ? new SubjectView(name) : undefined;
  scrollTo(0, subject ? 0 : wardScroll);
}

function showUnit() {
  press(byId("units"), glucoseUnit());
  ward.show();
  subject?.show();
}

byId("views").onclick = ({ target }) => {
  note({ view: target.value ?? wardView });
  followAddress();
};
byId("more-urgent").onclick = () => {
  byId("search").value = "";
  note({ view: "now", ...(!sideBySide.matches && { subject: null, span: null, end: null }) });
  followAddress();
  ward.turnTo([], true);
};
byId("units").onclick = ({ target }) => {
  chosenUnit.set(target.value ?? glucoseUnit());
  showUnit();
};
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  byId("token").value = "";
  resume();
};
chosenUnit.follow(showUnit);
addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", resume);
matchMedia("(prefers-color-scheme: dark)").onchange = () => subject?.show();

showUnit();
wardPoll.start();
