// Tells the user what happened.

import { ApiError } from "./api.js";
import { element, prose } from "./dom.js";

const TOAST_MILLISECONDS = 4000;

/** @param {string} message */
export function toast(message) {
  const note = element("div", { class: "toast" }, message);
  document.getElementById("toasts")?.replaceChildren(note);
  window.setTimeout(() => note.remove(), TOAST_MILLISECONDS);
}

/** @param {unknown} error */
export function describeError(error) {
  const message = error instanceof Error ? error.message : String(error);
  const log = error instanceof ApiError && error.log;
  return element(
    "div",
    { class: "notice error", role: "alert" },
    element("p", { class: "sentence" }, ...prose(message)),
    log && element("pre", {}, log),
  );
}

/**
 * Runs `action` unless `control` is already at work, and shows a failure in `outlet`.
 * The control stays enabled, since disabling it would drop the keyboard's focus.
 * @param {HTMLElement} control
 * @param {HTMLElement} outlet
 * @param {() => Promise<unknown>} action
 */
export async function attempt(control, outlet, action) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  outlet.replaceChildren();
  try {
    await action();
  } catch (error) {
    outlet.replaceChildren(describeError(error));
  } finally {
    control.ariaBusy = null;
  }
}
