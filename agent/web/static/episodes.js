// The list of a subject's episodes: those under way, and then the newest first.

import { byId, html, showList, span } from "./dom.js";
import { openGap, present } from "./latest.js";
import { MINUTE, duration, moment } from "./time.js";
import { amount, chance, kindName, level } from "./words.js";

const ENDINGS = { signal_lost: "signal lost", discharged: "discharged", paused: "paused" };

export function showEpisodes(streams, now, traces) {
  const list = byId("episodes");
  const episodes = streams
    .flatMap((stream) => (stream.episodes ?? []).map((episode) => ({ stream, ...episode })))
    .sort((a, b) => (b.end === null) - (a.end === null) || b.start - a.start);
  const markChosen = () => {
    for (const row of list.children) row.ariaPressed = row.key === traces.chosen;
  };
  byId("no-episodes").hidden = episodes.length > 0;
  showList(list, episodes, {
    key: ({ id }) => id,
    create: () => {
      const row = html("button", { class: "episode" });
      row.onclick = () => {
        traces.lookAt(row.item);
        markChosen();
      };
      return row;
    },
    content: (episode) => cells(episode, now),
  });
  markChosen();
}

function cells({ stream, ...episode }, now) {
  const { start, end, low, extreme, threshold, probability } = episode;
  const { measured_minutes: measured, filled_minutes: filled } = episode;
  // An episode that is under way goes on through the open gap.
  const gap = end === null && openGap(stream, present(stream, now));
  const minutes = gap
    ? Math.round((gap.to - start) / MINUTE)
    : measured + filled + episode.missing_minutes;
  const ending = end === null ? "under way" : ENDINGS[episode.end_reason];
  const part = (classes, count, what) =>
    count > 0 && span(classes, `${duration(count * MINUTE)} ${what}`);
  const isLikely = probability !== null && probability < 1;
  return [
    span("", span(`chip ${episode.severity}`, kindName(episode.kind))),
    span("", moment(stream, start)),
    span("", duration(minutes * MINUTE), ending && `, ${ending}`),
    span(
      measured ? "" : "fill-text",
      extreme !== null && `${low ? "down" : "up"} to ${amount(stream, extreme)}`,
      !measured && ", filled",
      " ",
      span("note limit", `limit ${level(stream, threshold)}`),
    ),
    span(
      "parts",
      part("", measured, "measured"),
      part("fill-text", filled, "filled"),
      part("note", minutes - measured - filled, "without data"),
      isLikely && span("fill-text", `${chance(probability)} likely`),
      episode.source && span("note", `sensor ${episode.source}`),
    ),
  ];
}
