// Asks before typed work is dropped.

/** @type {Set<() => boolean>} */
const guards = new Set();

/**
 * @param {() => boolean} isEdited
 * @param {AbortSignal} signal Aborts when the work is off the screen.
 */
export function guard(isEdited, signal) {
  if (signal.aborted) return;
  guards.add(isEdited);
  signal.addEventListener("abort", () => guards.delete(isEdited));
}

const hasUnsavedWork = () => [...guards].some((isEdited) => isEdited());

export function mayDiscard(isEdited = hasUnsavedWork()) {
  return !isEdited || window.confirm("Discard your unsaved edits?");
}

/** Reloads without asking again. */
export function discardAndReload() {
  guards.clear();
  location.reload();
}

window.addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
