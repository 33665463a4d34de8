// Making elements. Strings become text nodes, so nothing from a run is ever parsed as markup.

/**
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {Record<string, string | number | boolean>} Attributes
 */

/**
 * Replaces what `parent` holds.
 * @template {Element} T
 * @param {T} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  const fragment = document.createDocumentFragment();
  for (const child of children) if (child) fragment.append(child);
  parent.replaceChildren(fragment);
  return parent;
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...Child} children
 */
export function el(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  return fill(element, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 */
export const shape = (tag, attributes) => set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

/**
 * @param {string} classes
 * @param {() => void} act
 * @param {...Child} children
 */
export function button(classes, act, ...children) {
  const element = el("button", classes, ...children);
  element.onclick = act;
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
