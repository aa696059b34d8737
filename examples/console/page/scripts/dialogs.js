import { call } from "./api.js";
import { button, form } from "./controls.js";
import { element, fill, uniqueId } from "./dom.js";
import { toast } from "./feedback.js";
import { guard, mayDiscard } from "./unsaved.js";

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
export function openDialog({ title, fields, action, submit, kind, hasUnsavedWork = () => false }) {
  const heading = element("h2", { id: uniqueId() }, title);
  const dialog = element("dialog", { class: kind, "aria-labelledby": heading.id });
  const progress = element("p", { class: "outlet muted", role: "status" });
  const submitButton = button(action, "submit", { kind: kind === "danger" ? "danger" : "primary" });
  const closed = new AbortController();

  function cancel() {
    if (submitButton.ariaBusy === "true") fill(progress, "This has begun, and can no longer be cancelled.");
    else if (mayDiscard(hasUnsavedWork())) dialog.close();
  }

  async function run() {
    await submit().finally(() => fill(progress));
    closed.abort();
    dialog.close();
  }

  dialog.append(heading, form([...fields, progress], [button("Cancel", cancel), submitButton], run));
  // Escape also leaves the editor, so one press too many must not drop what was written there.
  dialog.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.defaultPrevented) return;
    event.preventDefault();
    cancel();
  });
  dialog.addEventListener("close", () => {
    closed.abort();
    dialog.remove();
  });
  guard(hasUnsavedWork, closed.signal);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {string} name
 * @param {string} path Its address in the API.
 * @param {string} consequence
 * @param {{version?: string, afterwards?: () => void}} [options]
 */
export function confirmDelete(name, path, consequence, { version, afterwards } = {}) {
  openDialog({
    title: `Delete ${name}?`,
    kind: "danger",
    fields: [element("p", { class: "muted" }, consequence)],
    action: "Delete",
    async submit() {
      await call("DELETE", path, { version });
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
