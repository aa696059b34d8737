import { ApiError, call, functionPath } from "./api.js";
import { conflictNotice } from "./conflict.js";
import { button, field, input, options } from "./controls.js";
import { openDialog } from "./dialogs.js";
import { card } from "./display.js";
import { element, fill } from "./dom.js";
import { Editor } from "./editor.js";
import { attempt, toast } from "./feedback.js";
import { mayDiscard } from "./unsaved.js";

/** @param {import("./open-function.js").OpenFunction} open */
export function codePanel(open) {
  const { name } = open.detail;
  let { file } = open.detail;
  const editor = new Editor((code) => call("POST", functionPath(name, "check"), { body: { code, file } }));
  const files = element("select", { name: "file", "aria-label": "File", class: "mono" });
  const outlet = element("div", { class: "outlet padded" });
  const unsaved = element("span", { class: "muted", hidden: true }, "Unsaved");
  const draft = { isEdited: () => editor.isEdited, reset: () => load(file) };
  const saveButton = button("Save", () => save(), { kind: "primary", symbol: "upload" });
  const discard = () => attempt(discardButton, outlet, () => open.refresh([draft]));
  const discardButton = button("Discard edits", discard);

  function showState() {
    unsaved.hidden = discardButton.hidden = !editor.isEdited;
  }

  /**
   * @param {FunctionDetail} detail
   * @param {string | null} wanted
   * @returns {Promise<{code: string, file: string | null}>}
   */
  async function read(detail, wanted) {
    const isOther = wanted !== null && wanted !== detail.file && detail.files.includes(wanted);
    return isOther ? call("GET", functionPath(name, `code?file=${encodeURIComponent(wanted)}`)) : detail;
  }

  /** @param {string | null} wanted */
  async function load(wanted) {
    const [{ detail }, before] = [open, editor.code];
    const shown = await read(detail, wanted);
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

  /** @param {string} base The text that the save may replace. */
  function save(base = editor.saved) {
    return attempt(saveButton, outlet, async () => {
      const { code } = editor;
      if (!editor.isEdited) return toast("The code has no changes to save");
      const saving = open.save({
        part: "code",
        body: { code, file },
        base,
        read: async (detail) => (await read(detail, file)).code,
        onWritten: () => editor.markSaved(code),
      });
      const theirs = await saving.catch((error) => {
        if (error instanceof ApiError && error.diagnostics.length > 0) editor.showDiagnostics(error.diagnostics);
        throw error;
      });
      showState();
      if (theirs === null) toast("Saved. The next call runs this code.");
      else fill(outlet, conflictNotice(theirs, code, { overwrite: () => save(theirs), readAgain: discard }));
    });
  }

  function addFile() {
    if (!mayDiscard(editor.isEdited)) return;
    const path = input("file", { required: true, class: "mono" });
    openDialog({
      title: "Add a file",
      fields: [field("File name", path, "Its path from the root of the code, such as lib/helpers.py")],
      action: "Add",
      async submit() {
        await open.write("POST", "files", { file: path.value });
        await load(path.value);
        toast(`Added ${path.value}`);
      },
    });
  }

  function uploadZip() {
    const archive = input("file", { type: "file", accept: ".zip,application/zip", required: true });
    const entryPoint = input("entrypoint", { placeholder: open.detail.entrypoint || "As it is" });
    const { version } = open;
    openDialog({
      title: "Upload new code",
      fields: [field("Zip", archive, "It replaces every file, and any unsaved edit to one"), field("Entry point", entryPoint)],
      action: "Upload",
      async submit() {
        const body = new FormData();
        body.set("entrypoint", entryPoint.value);
        body.set("file", archive.files?.[0] ?? "");
        await open.write("PUT", "code", body, { version });
        await open.refresh([draft]);
        toast("Uploaded. The next call runs this code.");
      },
    });
  }

  files.addEventListener("change", async () => {
    const wanted = files.value;
    files.value = file ?? "";
    if (mayDiscard(editor.isEdited)) await attempt(files, outlet, () => load(wanted));
  });
  editor.element.addEventListener("input", showState);
  saveButton.ariaKeyShortcuts = "Control+S Meta+S";
  open.track(draft);
  load(file);
  const more = [button("Add file", addFile, { symbol: "plus" }), button("Upload zip", uploadZip)];
  return {
    element: card("Source", [unsaved, files, ...more, discardButton, saveButton], outlet, editor.element),
    editor,
    file: () => file,
    save: () => file !== null && save(),
  };
}
