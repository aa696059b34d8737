// Buttons, fields and forms.

import { element, uniqueId } from "./dom.js";
import { attempt } from "./feedback.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

/**
 * @param {string} text
 * @param {(() => unknown) | "submit"} action
 * @param {{kind?: string, symbol?: IconName, label?: string}} [look]
 */
export function button(text, action, { kind = "", symbol, label } = {}) {
  const type = action === "submit" ? action : "button";
  const attributes = { type, class: `button ${kind}`, "aria-label": label, title: label };
  const control = element("button", attributes, symbol && icon(symbol), text);
  if (action !== "submit") control.addEventListener("click", action);
  return control;
}

/**
 * @param {string} name
 * @param {Record<string, string | boolean>} [attributes]
 */
export function input(name, attributes = {}) {
  return element("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
}

/**
 * @param {string} name
 * @param {string} placeholder
 */
export function textArea(name, placeholder) {
  return element("textarea", { name, placeholder, rows: "2", spellcheck: "false", autocapitalize: "off" });
}

/** @param {(string | [value: string, text: string])[]} choices */
export function options(choices) {
  return choices.map((choice) => (typeof choice === "string" ? new Option(choice) : new Option(choice[1], choice[0])));
}

/**
 * @param {string} name
 * @param {Parameters<typeof options>[0]} choices
 */
export function select(name, choices) {
  return element("select", { name }, ...options(choices));
}

/** @param {string[]} checked */
export function methodChoice(checked) {
  const boxes = [...new Set(["GET", "POST", "PUT", "PATCH", "DELETE", ...checked])].map((value) =>
    element("input", { type: "checkbox", name: "methods", value, checked: checked.includes(value) }),
  );
  const labels = boxes.map((box) => element("label", { class: "chip" }, box, box.value));
  return {
    control: element("fieldset", {}, element("legend", {}, "Methods"), ...labels),
    chosen() {
      const methods = boxes.filter((box) => box.checked).map((box) => box.value);
      if (methods.length === 0) throw new Error("choose at least one method");
      return methods;
    },
  };
}

/** @param {string} name */
export function nameInput(name) {
  return input(name, { required: true, maxlength: "57", pattern: "[a-z0-9]([a-z0-9\\-]*[a-z0-9])?" });
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = uniqueId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return element(
    "div",
    { class: "field" },
    element("label", { for: control.id }, label),
    control,
    hint && element("small", { id: `${control.id}-hint` }, hint),
  );
}

/** @param {...Child} fields */
export function fieldRow(...fields) {
  return element("div", { class: "field-row" }, ...fields);
}

/**
 * A form that shows its own failure, above its buttons. The last button submits.
 * @param {Child[]} fields
 * @param {HTMLButtonElement[]} buttons
 * @param {() => Promise<unknown>} submit
 */
export function form(fields, buttons, submit) {
  const outlet = element("div", { class: "outlet" });
  const node = element("form", { class: "stack" }, ...fields, outlet, element("div", { class: "actions" }, ...buttons));
  node.addEventListener("submit", async (event) => {
    event.preventDefault();
    await attempt(buttons.at(-1) ?? node, outlet, submit);
    outlet.firstElementChild?.scrollIntoView({ block: "nearest" });
  });
  return node;
}

/**
 * Reads lines such as `Name: value`.
 * @param {string} text
 * @param {string} separator
 * @returns {Record<string, string>}
 */
export function parsePairs(text, separator) {
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const position = line.indexOf(separator);
      if (position < 1) throw new Error(`"${line}" is not of the form name${separator}value`);
      return [line.slice(0, position).trim(), line.slice(position + 1).trim()];
    }),
  );
}
