// What the page shows is in its address, so that a link or a reload shows the same.

import { HOUR } from "./time.js";

const fields = () => new URLSearchParams(location.hash.slice(1));

/** `span` is undefined unless it was chosen, and `end` is null while the charts follow the clock. */
export function address() {
  const { view, subject, hours, end } = Object.fromEntries(fields());
  return {
    view: view === "week" ? "week" : "now",
    subject,
    span: hours > 0 ? hours * HOUR : undefined,
    end: Date.parse(end) || null,
  };
}

function hash({ view, subject, span, end }) {
  const query = new URLSearchParams({
    ...((view === "week" || !subject) && { view }),
    ...(subject && { subject }),
    ...(span && { hours: Number((span / HOUR).toFixed(3)) }),
    ...(end && { end: new Date(end).toISOString() }),
  });
  return `#${query}`;
}

/** A link to a subject or, without one, to the ward. */
export const linkTo = (subject) => hash({ view: address().view, subject });

/** Changes the address, with no step in the browser's history. */
export const note = (change) => history.replaceState(null, "", hash({ ...address(), ...change }));
