// Elements are built node by node, so a subject's name is only ever text.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const span = (classes, ...children) => html("span", { class: classes }, ...children);

export function press(group, value) {
  for (const button of group.children) {
    button.setAttribute("aria-pressed", button.value === String(value));
  }
}

/** Shows `items` in order. An item keeps its element, so an update spoils no click or focus. */
export function showList(list, items, { key, create, content }) {
  const known = new Map([...list.children].map((node) => [node.key, node]));
  const focused = document.activeElement;
  items.forEach((item, index) => {
    const node = known.get(key(item)) ?? Object.assign(create(item), { key: key(item) });
    node.item = item;
    node.replaceChildren(...content(item).filter(Boolean));
    if (list.children[index] !== node) list.insertBefore(node, list.children[index] ?? null);
  });
  while (list.children.length > items.length) list.lastChild.remove();
  if (list.contains(focused)) focused.focus({ preventScroll: true });
}

/** Shows a line of text, or hides the element if there is none. */
export function say(id, text) {
  byId(id).hidden = !text;
  // A screen reader repeats an alert whenever its text is set.
  if (byId(id).textContent !== (text || "")) byId(id).textContent = text || "";
}
