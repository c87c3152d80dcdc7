// The ward: its counts, its urgent cases, and one page of its rows.

import { address, linkTo } from "./address.js";
import { byId, html, press, say, showList, span } from "./dom.js";
import { rowCells } from "./rows.js";
import { count, kindName } from "./words.js";

export class Ward {
  #earlier = []; // the rows of each page that was turned
  #whole; // the last answer that spoke for every subject
  #answer;

  /** `changed` is called when there is another question to ask. */
  constructor(changed) {
    this.changed = changed;
    byId("search").oninput = () => this.turnTo([]);
    const turn = (id, pages) => {
      // A disabled button would lose the keyboard's focus.
      byId(id).onclick = () => byId(id).ariaDisabled === "true" || this.turnTo(pages(), true);
    };
    turn("previous", () => this.#earlier.slice(0, -1));
    turn("next", () => [...this.#earlier, this.#answer.ward.rows]);
  }

  question() {
    const last = this.#earlier.at(-1)?.at(-1);
    const after = last && { after: last.subject, after_rank: last.rank, after_depth: last.depth };
    return { view: address().view, search: byId("search").value, ...after };
  }

  turnTo(earlier, scroll = false) {
    Object.assign(this, { turned: true, scroll });
    this.#earlier = earlier;
    byId("next").ariaDisabled = true;
    this.changed();
  }

  update(answer) {
    const isWhole = !answer.unheard.length;
    // Everyone on this page has moved up or left.
    if (isWhole && !answer.ward.rows.length && this.#earlier.length) {
      return this.turnTo(this.#earlier.slice(0, -1));
    }
    if (this.turned) byId("rows").scrollTop = 0;
    if (this.turned) this.#whole &&= { ...this.#whole, rows: [] };
    if (isWhole) this.#whole = answer.ward;
    this.#answer = { ...answer, isWhole, view: address().view };
    this.show();
    if (this.scroll) byId("ward").scrollIntoView();
    this.turned = this.scroll = false;
  }

  show() {
    if (!this.#answer) return;
    const { now, isWhole, view } = this.#answer;
    const ward = isWhole ? this.#answer.ward : withAbsent(this.#answer.ward, this.#whole);
    // Someone who has improved since an earlier page showed them would come twice.
    const seen = new Set(this.#earlier.flat().map((row) => row.subject));
    const rows = ward.rows.filter((row) => !seen.has(row.subject));
    byId("ward").dataset.view = view;
    press(byId("views"), view);
    showCounts(ward, view, isWhole);
    showUrgent(ward);
    showRows(rows, now);
    say(
      "unreviewed",
      ward.unreviewed && `Not reviewed yet, and not listed: ${count(ward.unreviewed)}`,
    );
    const repeats = ward.rows.length - rows.length;
    const note = repeats && `Left out, as an earlier page showed them: ${count(repeats)}.`;
    say("no-rows", note || (!rows.length && whyEmpty(ward, view, isWhole)));
    this.#showPages(this.#answer.ward);
  }

  #showPages({ matching, following, rows }) {
    const before = matching - following;
    byId("pages").hidden = rows.length === matching && !this.#earlier.length;
    byId("previous").ariaDisabled = !this.#earlier.length;
    byId("next").ariaDisabled = following === rows.length;
    byId("shown").textContent =
      `${count(before + 1)}–${count(before + rows.length)} of ${count(matching)}`;
  }
}

/** Part of the ward, with what was last known of the rest. */
function withAbsent(part, whole) {
  if (!whole) return part;
  const added = (field) => {
    const present = new Set(part[field].map(({ subject }) => subject));
    const absent = whole[field].filter(({ subject }) => !present.has(subject));
    return [...part[field], ...absent.map((item) => ({ ...item, absent: true }))];
  };
  const most = (of) => Math.max(of(part), of(whole));
  return {
    ...part,
    subjects: most((ward) => ward.subjects),
    to_call: most((ward) => ward.to_call),
    by_severity: {
      urgent: most((ward) => ward.by_severity.urgent),
      warning: most((ward) => ward.by_severity.warning),
    },
    urgent: added("urgent"),
    rows: added("rows").sort((a, b) => a.rank - b.rank || b.depth - a.depth),
  };
}

function showCounts({ subjects, by_severity: { urgent, warning }, to_call }, view, isWhole) {
  const tile = (name, number, tone) => {
    // A count of part of the ward must never read as all clear.
    const text = isWhole ? count(number) : `${number ? count(number) : ""}?`;
    return html("div", {}, html("dt", {}, name), html("dd", { class: number ? tone : "" }, text));
  };
  byId("counts").replaceChildren(
    tile("Subjects", subjects, ""),
    tile("Urgent", urgent, "low"),
    view === "week" ? tile("To call", to_call, "high") : tile("Warning", warning, "high"),
  );
}

function showUrgent({ urgent: cases, by_severity: { urgent } }) {
  byId("urgent").hidden = !cases.length;
  showLinks(byId("urgent-cases"), cases, "", ({ subject, kind }) => [
    html("bdi", {}, subject),
    span("", kindName(kind)),
  ]);
  say("more-urgent", urgent > cases.length && `and ${count(urgent - cases.length)} more`);
}

function showRows(rows, now) {
  showLinks(byId("rows"), rows, "row", (row) => rowCells(row, now));
  const { subject } = address();
  for (const row of byId("rows").children) row.ariaCurrent = row.key === subject;
}

function showLinks(list, items, classes, content) {
  const create = () => html("a", { class: classes });
  showList(list, items, { key: ({ subject }) => subject, create, content });
  for (const link of list.children) {
    link.href = linkTo(link.key);
    link.classList.toggle("lost", Boolean(link.item.absent));
  }
}

function whyEmpty({ subjects }, view, isWhole) {
  if (!isWhole) return "There is no answer for part of the ward.";
  if (!subjects) return "No readings have come yet.";
  const isSearching = byId("search").value.trim();
  return view === "week" && !isSearching ? "No active subject has glucose." : "No subject matches.";
}
