// Small pieces that several views show.

import { button } from "./controls.js";
import { element, uniqueId } from "./dom.js";
import { toast } from "./feedback.js";

/** @import { Child } from "./dom.js" */

/** @type {Record<string, string>} */
const TONES = { ready: "good", building: "busy", failed: "bad", broken: "bad", deleted: "bad" };

/**
 * @param {string} status
 * @param {string} [tone]
 */
export function badge(status, tone = TONES[status]) {
  return element("span", { class: `badge ${tone ?? ""}` }, status);
}

/** @param {string | null} text */
export function mono(text) {
  return text ? element("code", {}, text) : element("span", { class: "muted" }, "none");
}

/** @param {string} name */
export function functionAddress(name) {
  return `#/functions/${encodeURIComponent(name)}`;
}

/** @param {string | null} name */
export function functionLink(name) {
  return name ? element("a", { class: "name", href: functionAddress(name) }, name) : mono(null);
}

/** @param {string} time */
export function moment(time) {
  const text = new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return element("time", { datetime: time }, text);
}

/** @param {{route: string | null, methods: string[]}} trigger */
export function routeWithCopy({ route, methods }) {
  if (!route) return mono(null);
  const text = mono(route);
  async function copy() {
    try {
      await navigator.clipboard.writeText(route ?? "");
    } catch {
      // Pages served over plain HTTP have no clipboard object.
      window.getSelection()?.selectAllChildren(text);
      if (!document.execCommand("copy")) return;
    }
    toast(`Copied ${route}`);
  }
  return element(
    "span",
    { class: "route" },
    ...methods.map((method) => element("span", { class: "method" }, method)),
    element("span", { class: "path" }, text, button("", copy, { kind: "quiet", symbol: "copy", label: `Copy route ${route}` })),
  );
}

/**
 * In a narrow window each row becomes a card, and a column's heading its cell's label.
 * @param {string[]} headings Empty for a column of buttons.
 * @param {Child[][]} rows
 * @param {string} whenEmpty
 */
export function table(headings, rows, whenEmpty) {
  if (rows.length === 0) return element("p", { class: "empty" }, whenEmpty);
  const head = headings.map((text) => element("th", { scope: "col", "aria-label": !text && "Actions" }, text));
  /** @param {Child[]} cells */
  const row = (cells) =>
    element("tr", {}, ...cells.map((cell, index) => element("td", { "data-label": headings[index] }, cell)));
  const body = element("tbody", {}, ...rows.map(row));
  return element("table", {}, element("thead", {}, element("tr", {}, ...head)), body);
}

/**
 * @param {string} title
 * @param {Child[]} tools
 * @param {...Child} content
 */
export function card(title, tools, ...content) {
  const heading = element("h2", { id: uniqueId() }, title);
  const header = element("header", {}, heading, element("div", { class: "actions" }, ...tools));
  return element("section", { class: "card", "aria-labelledby": heading.id }, header, ...content);
}
