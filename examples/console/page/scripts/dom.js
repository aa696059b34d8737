// Builds elements. Strings always become text nodes, never markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined>} [attributes] `false` leaves one out.
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) node.setAttribute(name, value === true ? "" : value);
  }
  fill(node, ...children);
  return node;
}

/**
 * Replaces the children of `parent`.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * A message, with what it quotes in backticks set as code.
 * @param {string} text
 */
export function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => window.setTimeout(resolve, milliseconds));
}

let lastId = 0;

export function uniqueId() {
  lastId += 1;
  return `id-${lastId}`;
}

/**
 * Runs `action` once calls have paused for `delay` milliseconds.
 * @param {number} delay
 * @param {() => unknown} action
 */
export function debounced(delay, action) {
  let timer = 0;
  return () => {
    window.clearTimeout(timer);
    timer = window.setTimeout(action, delay);
  };
}

/**
 * @param {Element} parent
 * @param {Element} old A link or button that was drawn again.
 */
function focusTwin(parent, old) {
  const twin = [...parent.querySelectorAll(old.tagName)].find((control) => control.isEqualNode(old));
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

/**
 * Draws `data` only when it has changed, and keeps the keyboard's place.
 * @template Data
 * @param {Element} parent
 * @param {(data: Data) => Child[]} draw
 * @returns {(data: Data) => void}
 */
export function drawnOnChange(parent, draw) {
  let drawn = "";
  return (data) => {
    const next = JSON.stringify(data);
    if (next === drawn) return;
    drawn = next;
    const focused = parent.querySelector(":focus");
    fill(parent, ...draw(data));
    if (focused) focusTwin(parent, focused);
  };
}
