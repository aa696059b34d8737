// A function's variables, route, entry point and lifetime.

import { conflictNotice } from "./conflict.js";
import { button, field, fieldRow, form, input, methodChoice } from "./controls.js";
import { moment } from "./display.js";
import { element, fill } from "./dom.js";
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

/**
 * One form of the Settings tab.
 * @typedef {object} Setting
 * @property {string} part Its path in the API.
 * @property {string} action
 * @property {(detail: FunctionDetail) => string} read Its value, as text.
 * @property {(detail: FunctionDetail) => {control: HTMLElement, body: () => object}} draw
 * @property {(written: FunctionDetail) => string} report
 */

/** @type {Setting[]} */
const SETTINGS = [
  {
    part: "route",
    action: "Set route",
    read: ({ route, methods }) => (route ? `${route} ${methods.join(" ")}` : ""),
    draw(detail) {
      const route = input("route", { value: detail.route ?? "", required: true, class: "mono" });
      const methods = methodChoice(detail.route ? detail.methods : ["GET"]);
      return { control: fieldRow(field("Route", route), methods.control), body: () => ({ route: route.value, methods: methods.chosen() }) };
    },
    report: ({ route, methods }) => `It answers ${methods.join(", ")} ${route}`,
  },
  {
    part: "code",
    action: "Set entry point",
    read: ({ entrypoint }) => entrypoint ?? "",
    draw(detail) {
      const entryPoint = input("entrypoint", { value: detail.entrypoint, required: true, class: "mono" });
      return { control: field("Entry point", entryPoint), body: () => ({ entrypoint: entryPoint.value }) };
    },
    report: ({ entrypoint }) => `The next call runs ${entrypoint}`,
  },
  {
    part: "ttl",
    action: "Set lifetime",
    read: ({ expires_at: end }) => end ?? "",
    draw() {
      const lifetime = input("ttl", { placeholder: "Never" });
      const hint = "From now, such as 30m or 12h. Leave it empty to keep the function.";
      return { control: field("Remove after", lifetime, hint), body: () => ({ ttl: lifetime.value || null }) };
    },
    report: ({ expires_at: end }) => (end ? `It will be removed on ${moment(end).textContent}` : "It does not expire"),
  },
];

/**
 * @param {OpenFunction} open
 * @param {Setting} setting
 */
function settingForm(open, { part, action, read, draw, report }) {
  const outlet = element("div", { class: "outlet" });
  const saveButton = button(action, "submit");
  let shown = draw(open.detail);
  const editing = form([shown.control, outlet], [saveButton], save);
  const entered = () => [...new FormData(editing).values()].join(" ");
  const draft = { isEdited: () => entered() !== drawn, reset };
  let [drawn, base] = [entered(), read(open.detail)];

  function reset() {
    // Drawing the same again would drop the keyboard's place.
    if (base === read(open.detail) && !draft.isEdited()) return;
    const [old, hadFocus] = [shown.control, shown.control.contains(document.activeElement)];
    shown = draw(open.detail);
    old.replaceWith(shown.control);
    if (hadFocus) shown.control.querySelector("input")?.focus();
    fill(outlet);
    [drawn, base] = [entered(), read(open.detail)];
  }

  /** @param {string} replaced The value that the save may replace. */
  async function save(replaced = base) {
    const [sent, body] = [entered(), shown.body()];
    let message = "";
    /** @param {FunctionDetail} written */
    function onWritten(written) {
      [drawn, message] = [sent, report(written)];
      // What was typed since is kept, and now builds on this save.
      if (draft.isEdited()) base = read(written);
    }
    fill(outlet);
    // A function's version does not cover its routes, so the write alone would not notice.
    await open.refresh();
    const latest = read(open.detail);
    const theirs = latest === replaced ? await open.save({ part, body, base: replaced, read, onWritten }) : latest;
    if (theirs === null) return toast(message);
    const overwrite = () => attempt(saveButton, outlet, () => save(theirs));
    const readAgain = () => attempt(saveButton, outlet, () => open.refresh([draft]));
    fill(outlet, conflictNotice(theirs, sent, { overwrite, readAgain }));
  }

  open.track(draft);
  return editing;
}

/**
 * @param {OpenFunction} open
 * @returns {import("./tabs.js").Tab}
 */
export function settingsTab(open) {
  const forms = SETTINGS.map((setting) => settingForm(open, setting));
  return { title: "Settings", element: element("div", { class: "stack padded", "data-saves": "settings" }, ...forms) };
}
