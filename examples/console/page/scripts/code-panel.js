import { ApiError, call, functionPath } from "./api.js";
import { button, options } from "./controls.js";
import { card } from "./display.js";
import { element, fill } from "./dom.js";
import { Editor } from "./editor.js";
import { attempt, toast } from "./feedback.js";

/**
 * @param {import("./open-function.js").OpenFunction} open
 * @param {AbortSignal} signal
 */
export function codePanel(open, signal) {
  const { name } = open.detail;
  let { file } = open.detail;
  const editor = new Editor((code) => call("POST", functionPath(name, "check"), { body: { code, file } }));
  const files = element("select", { name: "file", "aria-label": "File", class: "mono" });
  const outlet = element("div", { class: "outlet padded" });
  const unsaved = element("span", { class: "muted", hidden: true }, "Unsaved");
  const saveButton = button("Save", save, { kind: "primary", symbol: "upload" });
  const discardButton = button("Discard edits", () => attempt(discardButton, outlet, () => open.reload()));

  function showState() {
    unsaved.hidden = discardButton.hidden = !editor.isEdited;
  }

  /** @param {string | null} wanted */
  async function load(wanted) {
    const [{ detail }, before] = [open, editor.code];
    const isOther = wanted !== null && wanted !== detail.file && detail.files.includes(wanted);
    /** @type {{code: string, file: string | null}} */
    const shown = isOther ? await call("GET", functionPath(name, `code?file=${encodeURIComponent(wanted)}`)) : detail;
    // The user has typed on while it was read.
    if (editor.code !== before) return;
    ({ file } = shown);
    editor.load(shown.code, { language: detail.language, file, isReadOnly: file === null });
    fill(files, ...options(detail.files.map((path) => [path, path])));
    files.value = file ?? "";
    files.hidden = detail.files.length < 2;
    saveButton.hidden = file === null;
    fill(outlet, file === null && element("p", { class: "notice sentence" }, detail.code_error));
    showState();
    editor.check();
  }

  function save() {
    return attempt(saveButton, outlet, async () => {
      const { code } = editor;
      await open.write("PUT", "code", { code, file }, () => editor.markSaved(code)).catch((error) => {
        if (error instanceof ApiError && error.diagnostics.length > 0) editor.showDiagnostics(error.diagnostics);
        throw error;
      });
      showState();
      toast("Saved. The next call runs this code.");
    });
  }

  files.addEventListener("change", async () => {
    const wanted = files.value;
    files.value = file ?? "";
    if (editor.isEdited && !window.confirm("Discard your edits to this file?")) return;
    await attempt(files, outlet, () => load(wanted));
  });
  editor.element.addEventListener("input", showState);
  /** @param {KeyboardEvent} event */
  function saveByKey(event) {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey) || file === null) return;
    event.preventDefault();
    save();
  }
  document.addEventListener("keydown", saveByKey, { signal });
  saveButton.ariaKeyShortcuts = "Control+S Meta+S";
  open.track({ isEdited: () => editor.isEdited, reset: () => load(file) });
  load(file);
  return card("Source", [unsaved, files, discardButton, saveButton], outlet, editor.element);
}
