// One finger drags a chart through time, and two pinch it. The page still scrolls up and down.

const SLACK_PX = 8; // a tap moves a little, and two fingers may nearly meet

/** `shown()` gives the times at the edges of `area`, and `zoom(from, to)` asks for others. */
export function followFingers(area, shown, zoom) {
  const fingers = new Map(); // each keeps hold of the time that it came down on
  const leftOf = (event) => event.clientX - area.getBoundingClientRect().left;
  const msPerPx = () => (shown()[1] - shown()[0]) / area.clientWidth;

  area.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "touch") return;
    const left = leftOf(event);
    fingers.set(event.pointerId, { left, began: left, time: shown()[0] + left * msPerPx() });
  });
  area.addEventListener("pointermove", (event) => {
    const finger = fingers.get(event.pointerId);
    if (!finger) return;
    finger.left = leftOf(event);
    finger.hasMoved ||= Math.abs(finger.left - finger.began) > SLACK_PX;
    const [one, other] = fingers.values();
    if (!finger.hasMoved || (other && Math.abs(one.left - other.left) < SLACK_PX)) return;
    const scale = other ? Math.abs((one.time - other.time) / (one.left - other.left)) : msPerPx();
    const from = one.time - one.left * scale;
    zoom(from, from + area.clientWidth * scale);
  });
  for (const type of ["pointerup", "pointercancel"]) {
    area.addEventListener(type, (event) => fingers.delete(event.pointerId));
  }
}
