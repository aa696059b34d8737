// A function's variables and lifetime.

import { button, field, form, input } from "./controls.js";
import { element, fill } from "./dom.js";
import { toast } from "./feedback.js";

/** @import { OpenFunction } from "./open-function.js" */

/** @param {[string, string]} variable */
function variableRow([name, value]) {
  const row = element("div", { class: "variable" });
  const valueInput = element("textarea", { rows: "1", "aria-label": "Variable value", placeholder: "value" }, value);
  row.append(
    input("variable", { value: name, "aria-label": "Variable name", placeholder: "NAME", class: "mono", required: true }),
    valueInput,
    button("", () => row.remove(), { kind: "quiet", symbol: "trash", label: "Remove variable" }),
  );
  return row;
}

/**
 * @param {OpenFunction} open
 * @returns {import("./tabs.js").Tab}
 */
export function variablesTab(open) {
  const rows = element("div", { class: "stack", "data-empty": "No variables yet." });
  let drawn = "";
  const entered = () =>
    [...rows.children].map((row) => [row.querySelector("input")?.value, row.querySelector("textarea")?.value]);

  function draw() {
    fill(rows, ...Object.entries(open.detail.variables).map(variableRow));
    drawn = JSON.stringify(entered());
  }

  function add() {
    const row = variableRow(["", ""]);
    rows.append(row);
    row.querySelector("input")?.focus();
  }

  async function save() {
    const variables = Object.fromEntries(entered());
    if (Object.keys(variables).length < rows.childElementCount) throw new Error("two variables have the same name");
    const sent = JSON.stringify(entered());
    await open.write("PUT", "variables", { variables }, () => (drawn = sent));
    toast("Variables saved");
  }

  draw();
  open.track({ isEdited: () => JSON.stringify(entered()) !== drawn, reset: draw });
  const buttons = [button("Add variable", add, { symbol: "plus" }), button("Save variables", "submit", { kind: "primary" })];
  return { title: "Variables", element: element("div", { class: "padded" }, form([rows], buttons, save)) };
}

/**
 * @param {OpenFunction} open
 * @returns {import("./tabs.js").Tab}
 */
export function lifetimeTab(open) {
  const lifetime = input("ttl", { placeholder: "Never" });
  async function save() {
    await open.write("PUT", "ttl", { ttl: lifetime.value || null });
    toast(lifetime.value ? `It will be removed in ${lifetime.value}` : "It no longer expires");
  }
  const fields = [field("Remove after", lifetime, "From now, such as 30m or 12h. Leave it empty to keep the function.")];
  const buttons = [button("Set lifetime", "submit", { kind: "primary" })];
  return { title: "Lifetime", element: element("div", { class: "padded" }, form(fields, buttons, save)) };
}
