import { call } from "./api.js";
import { button, form } from "./controls.js";
import { element, uniqueId } from "./dom.js";
import { toast } from "./feedback.js";

/**
 * Opens a modal form, which closes when `submit` succeeds.
 * @param {object} dialog
 * @param {string} dialog.title
 * @param {import("./dom.js").Child[]} dialog.fields
 * @param {string} dialog.action The text of the button that submits.
 * @param {() => Promise<unknown>} dialog.submit
 * @param {"wide" | "danger"} [dialog.kind]
 * @param {() => boolean} [dialog.hasUnsavedWork]
 */
export function openDialog({ title, fields, action, submit, kind, hasUnsavedWork }) {
  const heading = element("h2", { id: uniqueId() }, title);
  const dialog = element("dialog", { class: kind, "aria-labelledby": heading.id });
  const buttons = [
    button("Cancel", () => dialog.close()),
    button(action, "submit", { kind: kind === "danger" ? "danger" : "primary" }),
  ];
  dialog.append(heading, form(fields, buttons, () => submit().then(() => dialog.close())));
  // Escape also leaves the editor, so one press too many must not drop what was written there.
  dialog.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.defaultPrevented || !hasUnsavedWork?.()) return;
    event.preventDefault();
    if (window.confirm("Discard your unsaved edits?")) dialog.close();
  });
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {string} name
 * @param {string} path Its address in the API.
 * @param {string} consequence
 * @param {() => void} [afterwards]
 */
export function confirmDelete(name, path, consequence, afterwards) {
  openDialog({
    title: `Delete ${name}?`,
    kind: "danger",
    fields: [element("p", { class: "muted" }, consequence)],
    action: "Delete",
    async submit() {
      await call("DELETE", path);
      toast(`Deleted ${name}`);
      afterwards?.();
    },
  });
}

/**
 * A small button for a row of a table.
 * @param {keyof Inventory} kind
 * @param {string} name
 * @param {string} consequence
 */
export function deleteButton(kind, name, consequence) {
  const confirm = () => confirmDelete(name, `${kind}/${encodeURIComponent(name)}`, consequence);
  return button("", confirm, { kind: "quiet", symbol: "trash", label: `Delete ${name}` });
}
