// Follows a function's log, and its builder's.

import { call, follow, functionPath } from "./api.js";
import { element } from "./dom.js";
import { describeError } from "./feedback.js";

const KEPT_LINES = 2000;

/** @param {LogLine} line */
function drawLine({ time, text }) {
  return element("div", {}, time && element("time", { datetime: time }, new Date(time).toLocaleTimeString()), text || " ");
}

/**
 * @param {string} title
 * @param {string} whenEmpty
 * @param {(append: (lines: LogLine[]) => void, signal: AbortSignal) => Promise<void>} read
 * @returns {import("./tabs.js").Tab}
 */
function logTab(title, whenEmpty, read) {
  const output = element("div", { class: "output log", role: "log", tabindex: "0", "aria-label": title, "data-empty": whenEmpty });

  /** @param {LogLine[]} lines */
  function append(lines) {
    const wasAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 24;
    output.append(...lines.slice(-KEPT_LINES).map(drawLine));
    while (output.childElementCount > KEPT_LINES) output.firstElementChild?.remove();
    if (wasAtEnd) output.scrollTop = output.scrollHeight;
  }

  return {
    title,
    element: output,
    async show(signal) {
      output.replaceChildren();
      await read(append, signal).catch((error) => signal.aborted || output.append(describeError(error)));
    },
  };
}

/** @param {string} name */
export function functionLogTab(name) {
  return logTab("Logs", "Following the log. Lines appear here as the function writes them.", (append, signal) =>
    follow(functionPath(name, "logs?follow=true"), signal, append),
  );
}

/** @param {FunctionDetail} detail */
export function buildLogTab({ name, built }) {
  const whenEmpty = built ? "The build has written nothing yet." : "This function runs its code as it is, with no build.";
  return logTab("Build log", whenEmpty, async (append, signal) => {
    /** @type {{log: string}} */
    const { log } = await call("GET", functionPath(name, "buildlog"), { signal });
    if (log) append(log.trimEnd().split("\n").map((text) => ({ time: null, text })));
    if (built) await follow(functionPath(name, "buildlog?follow=true&tail=0"), signal, append);
  });
}
