// The only code that makes nodes. A string always becomes a text node.

/** @typedef {Record<string, string | number | boolean | undefined | (() => void)>} Attributes */

/** @param {Child} child @returns {Node[]} */
function toNodes(child) {
  if (Array.isArray(child)) return child.flatMap(toNodes);
  if (child === null || child === undefined || child === false) return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/** @param {HTMLElement | SVGElement} element @param {Attributes} attributes @param {Child} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.onclick = value;
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  element.append(...toNodes(children));
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @template {HTMLElement} T @param {string} id @param {new () => T} type */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${id}`);
  return element;
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/** @param {Node} kept @param {Node} fresh */
function update(kept, fresh) {
  if (!(kept instanceof Element && fresh instanceof Element)) {
    if (kept.nodeValue !== fresh.nodeValue) kept.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of kept.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) kept.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  }
  if (kept instanceof HTMLElement && fresh instanceof HTMLElement) kept.onclick = fresh.onclick;
  updateChildren(kept, [...fresh.childNodes]);
}

/** @param {Element} parent @param {Node[]} wanted */
function updateChildren(parent, wanted) {
  const wantedKeys = new Set(wanted.map(keyOf));
  const keyed = new Map([...parent.children].map((child) => [keyOf(child), child]));
  for (const [key, child] of keyed) if (key !== null && !wantedKeys.has(key)) child.remove();
  wanted.forEach((fresh, index) => {
    const here = parent.childNodes[index] ?? null;
    const key = keyOf(fresh);
    const candidate = key === null ? here : keyed.get(key);
    const kept = candidate?.nodeName === fresh.nodeName && keyOf(candidate) === key ? candidate : null;
    keyed.delete(key);
    if (kept === null || kept !== here) parent.insertBefore(kept ?? fresh, here);
    if (kept !== null) update(kept, fresh);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * Changes only what differs, so that focus, selection and open details outlast a refresh. An element with a `data-key`
 * is never reused for another, so a focused button does not come to act on something else.
 * @param {Element} parent @param {Child} content
 */
export function show(parent, content) {
  const focused = document.activeElement;
  updateChildren(parent, toNodes(content));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
