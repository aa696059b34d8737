// A function's deploys, and the way back to each.

import { call, functionPath } from "./api.js";
import { button } from "./controls.js";
import { openDialog } from "./dialogs.js";
import { badge, moment, mono, table } from "./display.js";
import { element, fill } from "./dom.js";
import { describeError, toast } from "./feedback.js";

/** @import { OpenFunction } from "./open-function.js" */

const FILES_SHOWN = 12;
const ACTIONS = { create: "added", update: "changed", delete: "removed" };

/**
 * @param {OpenFunction} open
 * @param {number} [to] A revision. By default, the last one that had other code.
 */
export function openRollback(open, to) {
  const { version } = open;
  const target = to ? `revision ${to}` : "before the last change of its code";
  const edits = open.isEdited ? " Your unsaved edits are dropped." : "";
  openDialog({
    title: `Roll back ${open.detail.name}?`,
    fields: [element("p", { class: "muted" }, `Its code, variables and route return to ${target}.${edits}`)],
    action: "Roll back",
    async submit() {
      await open.write("POST", "rollback", { to }, { version });
      await open.reload();
      toast("Rolled back");
    },
  });
}

/** @param {Revision["files"]} files */
function drawFiles(files) {
  if (!files?.length) return element("span", { class: "muted" }, files ? "None" : "No longer known");
  const shown = files.slice(0, FILES_SHOWN).map(({ action, path }) => element("div", {}, mono(path), ` ${ACTIONS[action]}`));
  return element("div", {}, ...shown, files.length > FILES_SHOWN && element("small", {}, `and ${files.length - FILES_SHOWN} more`));
}

/** @param {OpenFunction} open */
export function historyTab(open) {
  const body = element("div", { "data-empty": "Reading the history…" });
  let [left, reads] = [AbortSignal.abort(), 0];

  /**
   * @param {Revision} revision
   * @param {number} index
   */
  const row = ({ number, time, message, files }, index) => [
    element("span", { class: "name" }, String(number), message && element("small", {}, message)),
    time ? moment(time) : mono(null),
    drawFiles(files),
    index === 0 ? badge("current", "good") : button(`Roll back to ${number}`, () => openRollback(open, number)),
  ];

  async function refresh() {
    if (left.aborted) return;
    const read = (reads += 1);
    const content = await call("GET", functionPath(open.detail.name, "history")).then(
      (/** @type {{revisions: Revision[]}} */ { revisions }) => table(["Revision", "Deployed", "Files", ""], revisions.map(row), ""),
      describeError,
    );
    if (read === reads) fill(body, content);
  }

  /** @param {AbortSignal} signal */
  function show(signal) {
    left = signal;
    refresh();
  }
  return { title: "History", element: body, show, refresh };
}
