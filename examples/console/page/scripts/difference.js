// Shows how two texts differ, line by line.

import { element } from "./dom.js";

const CONTEXT_LINES = 3;
/** Beyond this many pairs of lines, the differing part is shown as removed and added whole. */
const MAX_COMPARISONS = 4_000_000;

/** @typedef {[mark: " " | "-" | "+", text: string]} Line */

/**
 * Keeps the longest run of lines that both have in the same order.
 * @param {string[]} before
 * @param {string[]} after
 */
function align(before, after) {
  const width = after.length + 1;
  const isSmall = (before.length + 1) * width <= MAX_COMPARISONS;
  const common = new Uint32Array(isSmall ? (before.length + 1) * width : 0);
  const at = (/** @type {number} */ row, /** @type {number} */ column) => common[row * width + column] ?? 0;
  for (let row = isSmall ? before.length - 1 : -1; row >= 0; row -= 1) {
    for (let column = after.length - 1; column >= 0; column -= 1) {
      common[row * width + column] =
        before[row] === after[column] ? at(row + 1, column + 1) + 1 : Math.max(at(row + 1, column), at(row, column + 1));
    }
  }
  /** @type {Line[]} */
  const lines = [];
  for (let [row, column] = [0, 0]; row < before.length || column < after.length; ) {
    const isRemoved = row < before.length && (column === after.length || at(row + 1, column) >= at(row, column + 1));
    if (before[row] === after[column]) {
      lines.push([" ", before[row++]]);
      column += 1;
    } else lines.push(isRemoved ? ["-", before[row++]] : ["+", after[column++]]);
  }
  return lines;
}

/**
 * @param {string} before
 * @param {string} after
 */
export function difference(before, after) {
  const lines = align(before.split(/\r?\n/), after.split(/\r?\n/));
  const isShown = lines.map((_, index) =>
    lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1).some(([mark]) => mark !== " "),
  );
  const view = element("div", { class: "difference", role: "group", tabindex: "0", "aria-label": "Difference", "data-empty": "No difference." });
  lines.forEach(([mark, text], index) => {
    if (isShown[index]) view.append(element(mark === " " ? "div" : mark === "+" ? "ins" : "del", {}, `${mark} ${text}`));
    else if (isShown[index - 1]) view.append(element("div", { class: "muted" }, "⋯"));
  });
  return view;
}
