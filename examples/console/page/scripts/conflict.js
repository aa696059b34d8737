// Lets the user settle an edit that met someone else's.

import { button } from "./controls.js";
import { difference } from "./difference.js";
import { element } from "./dom.js";

/**
 * @param {string} theirs
 * @param {string} mine
 * @param {{overwrite: () => unknown, readAgain: () => unknown}} choices
 */
export function conflictNotice(theirs, mine, { overwrite, readAgain }) {
  return element(
    "div",
    { class: "stack" },
    element("p", { class: "notice error", role: "alert" }, "This has changed since you opened it. Saving yours would make these changes:"),
    difference(theirs, mine),
    element("div", { class: "actions" }, button("Overwrite", overwrite, { kind: "caution" }), button("Take theirs", readAgain)),
  );
}
