// Ties the page together: the token, the address, the controls and the three polls.

import { Poll, Refusal, ask, hasToken, keepToken } from "./api.js";
import { byId, press } from "./dom.js";
import { showDrift } from "./drift.js";
import { SubjectView } from "./subject.js";
import { linkTo, showWard } from "./ward.js";
import { HOUR, glucoseUnit, setGlucoseUnit } from "./words.js";

const main = document.querySelector("main");
const sideBySide = matchMedia("(min-width: 1000px)");
let cursors = []; // the last row of each earlier page
let lastWard, heardAt, view, driftHour;

const glucose = () => view?.subject?.streams.find((stream) => stream.signal === "glucose");

const wardPoll = new Poll({
  everyMs: 1000,
  request: () => ask("ward", { search: byId("search").value, ...cursors.at(-1) }),
  show(answer) {
    [lastWard, heardAt] = [answer, new Date()];
    [main.hidden, byId("sign-in").hidden] = [false, true];
    const { unheard, workers, notice, ward } = answer;
    setLink(true, workers > 1 ? `Live, ${workers} workers` : "Live");
    say("notice", notice);
    say(
      "trouble",
      unheard.length &&
        `Some subjects are not shown: no worker answered for ${unheard.length} partitions. A worker may be starting or down.`,
    );
    if (!view && ward.rows.length && sideBySide.matches)
      location.replace(linkTo(ward.rows[0].subject));
    byId("worse").disabled = !cursors.length;
    showWard(answer, view?.name);
  },
  fail(error) {
    if (error.status === 401) return askForToken();
    const cause = error instanceof Refusal ? error.message : "the worker does not answer";
    setLink(false, "Not updating");
    say(
      "trouble",
      `${heardAt ? `Not updated since ${heardAt.toLocaleTimeString()}` : "Waiting"}: ${cause}.`,
    );
  },
});

const subjectPoll = new Poll({
  everyMs: 1000,
  request: () => ask("subject", { subject: view.name, version: view.subject?.version ?? "" }),
  show(answer) {
    byId("subject").classList.remove("lost");
    view.update(answer);
    const hour = Math.floor(glucose()?.latest?.time / HOUR);
    if (!Object.is(hour, driftHour)) followDrift(hour);
  },
  fail(error) {
    if (error.status === 404 || error.status === 400) view.sayOnly("No worker holds this subject.");
    else if (error.status === 503) view.sayOnly(`Waiting: ${error.message}.`);
    else byId("subject").classList.add("lost");
  },
});

/** Embeddings are hourly, so this asks once an hour of the subject's own clock. */
async function followDrift(hour) {
  const asked = view;
  driftHour = hour;
  try {
    const answer = glucose() && (await ask("embedding", { subject: view.name }));
    if (view === asked) showDrift(answer?.drift, glucose());
  } catch {
    driftHour = undefined;
  }
}

function say(id, text) {
  byId(id).hidden = !text;
  if (byId(id).textContent !== (text || "")) byId(id).textContent = text || "";
}

function setLink(live, text) {
  byId("link").textContent = text;
  byId("link").classList.toggle("live", live);
  main.classList.toggle("lost", !live);
}

function askForToken() {
  wardPoll.stop();
  subjectPoll.stop();
  setLink(false, "Locked");
  say("trouble", "");
  [main.hidden, byId("sign-in").hidden, byId("refused").hidden] = [true, false, !hasToken()];
  byId("token").focus();
}

function startPolls() {
  if (document.hidden) return;
  wardPoll.start();
  if (view) subjectPoll.start();
}

function openSubject() {
  const name = new URLSearchParams(location.hash.slice(1)).get("subject");
  subjectPoll.stop();
  view?.close();
  [view, driftHour] = [name ? new SubjectView(name) : undefined, undefined];
  byId("subject").hidden = !view;
  showDrift();
  if (lastWard) showWard(lastWard, name);
  if (view) subjectPoll.start();
  if (view && !sideBySide.matches) scrollTo(0, 0);
}

function turnTo(pages) {
  cursors = pages;
  byId("rows").scrollTop = 0;
  wardPoll.start();
}

byId("search").oninput = () => turnTo([]);
byId("worse").onclick = () => turnTo(cursors.slice(0, -1));
byId("better").onclick = () => {
  const { rank, subject } = lastWard.ward.rows.at(-1);
  byId("better").disabled = true;
  turnTo([...cursors, { after_rank: rank, after: subject }]);
};
byId("units").onclick = ({ target }) => {
  setGlucoseUnit(target.value ?? glucoseUnit());
  press(byId("units"), glucoseUnit());
  if (lastWard) showWard(lastWard, view?.name);
  view?.show();
};
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  keepToken(byId("token").value.trim());
  byId("token").value = "";
  startPolls();
};
addEventListener("hashchange", openSubject);
document.addEventListener("visibilitychange", startPolls);
matchMedia("(prefers-color-scheme: dark)").onchange = openSubject; // a canvas keeps its colours

press(byId("units"), glucoseUnit());
openSubject();
wardPoll.start();
