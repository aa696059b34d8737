// A function's variables, route, entry point and lifetime.

import { conflictNotice } from "./conflict.js";
import { button, field, fieldRow, form, input, methodChoice } from "./controls.js";
import { moment } from "./display.js";
import { drawnOnChange, element, fill } from "./dom.js";
import { attempt, toast } from "./feedback.js";

/** @import { OpenFunction } from "./open-function.js" */

/** @param {Record<string, string>} variables */
function asText(variables) {
  const lines = Object.entries(variables).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return lines.sort().join("\n");
}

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
  const outlet = element("div", { class: "outlet" });
  const saveButton = button("Save variables", "submit", { kind: "primary" });
  const draft = { isEdited: () => JSON.stringify(entered()) !== drawn, reset: draw };
  let [drawn, base] = ["", ""];
  const entered = () =>
    [...rows.children].map((row) => [row.querySelector("input")?.value, row.querySelector("textarea")?.value]);

  function draw() {
    // Drawing the same again would drop the keyboard's place.
    if (base === asText(open.detail.variables) && !draft.isEdited()) return;
    fill(rows, ...Object.entries(open.detail.variables).map(variableRow));
    fill(outlet);
    [drawn, base] = [JSON.stringify(entered()), asText(open.detail.variables)];
  }

  function add() {
    const row = variableRow(["", ""]);
    rows.append(row);
    row.querySelector("input")?.focus();
  }

  /** @param {string} replaced The variables that the save may replace, as text. */
  async function save(replaced = base) {
    const variables = Object.fromEntries(entered());
    if (Object.keys(variables).length < rows.childElementCount) throw new Error("two variables have the same name");
    if (!draft.isEdited()) return toast("The variables have no changes to save");
    const sent = JSON.stringify(entered());
    fill(outlet);
    const theirs = await open.save({
      part: "variables",
      body: { variables },
      base: replaced,
      read: (detail) => asText(detail.variables),
      onWritten: () => ([drawn, base] = [sent, asText(variables)]),
    });
    if (theirs === null) return toast("Variables saved");
    const overwrite = () => attempt(saveButton, outlet, () => save(theirs));
    const readAgain = () => attempt(saveButton, outlet, () => open.refresh([draft]));
    fill(outlet, conflictNotice(theirs, asText(variables), { overwrite, readAgain }));
  }

  draw();
  open.track(draft);
  const editing = form([rows, outlet], [button("Add variable", add, { symbol: "plus" }), saveButton], save);
  return { title: "Variables", element: element("div", { class: "padded", "data-saves": "variables" }, editing) };
}

/** @param {OpenFunction} open */
function routeForm(open) {
  const route = input("route", { value: open.detail.route ?? "", required: true, class: "mono" });
  const methods = methodChoice(open.detail.route ? open.detail.methods : ["GET"]);
  return form([fieldRow(field("Route", route), methods.control)], [button("Set route", "submit")], async () => {
    const written = await open.write("PUT", "route", { route: route.value, methods: methods.chosen() });
    toast(`It answers ${written.methods.join(", ")} ${written.route}`);
  });
}

/** @param {OpenFunction} open */
function entryPointForm(open) {
  const entryPoint = input("entrypoint", { value: open.detail.entrypoint, required: true, class: "mono" });
  return form([field("Entry point", entryPoint)], [button("Set entry point", "submit")], async () => {
    const written = await open.write("PUT", "code", { entrypoint: entryPoint.value });
    toast(`The next call runs ${written.entrypoint}`);
  });
}

/** @param {OpenFunction} open */
function lifetimeForm(open) {
  const lifetime = input("ttl", { placeholder: "Never" });
  const fields = [field("Remove after", lifetime, "From now, such as 30m or 12h. Leave it empty to keep the function.")];
  return form(fields, [button("Set lifetime", "submit")], async () => {
    const { expires_at: end } = await open.write("PUT", "ttl", { ttl: lifetime.value || null });
    toast(end ? `It will be removed on ${moment(end).textContent}` : "It does not expire");
  });
}

/**
 * @param {OpenFunction} open
 * @returns {import("./tabs.js").Tab}
 */
export function settingsTab(open) {
  const body = element("div", { class: "stack padded", "data-saves": "settings" });
  /** @type {[(open: OpenFunction) => HTMLElement, (detail: FunctionDetail) => unknown][]} */
  const parts = [
    [routeForm, ({ route, methods }) => [route, methods]],
    [entryPointForm, ({ entrypoint }) => entrypoint],
    [lifetimeForm, ({ expires_at: end }) => end],
  ];
  for (const [draw, shownOf] of parts) {
    const place = body.appendChild(element("div"));
    const redraw = drawnOnChange(place, () => [draw(open)]);
    const reset = () => redraw(shownOf(open.detail));
    open.track({ isEdited: () => false, reset });
    reset();
  }
  return { title: "Settings", element: body };
}
