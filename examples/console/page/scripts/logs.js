// Follows a function's log, and its builder's.

import { call, follow, functionPath } from "./api.js";
import { element, fill, pause } from "./dom.js";
import { describeError } from "./feedback.js";

const KEPT_LINES = 2000;
const REREAD_MILLISECONDS = 2000;

// A browser has six connections to a host. So one window streams, and the others read now and then.
const windows = new BroadcastChannel("fission-console-log");
let turn = new AbortController();
windows.addEventListener("message", () => turn.abort());

function takeTurn() {
  if (turn.signal.aborted) turn = new AbortController();
  windows.postMessage("mine");
}
window.addEventListener("focus", takeTurn);

/** @param {LogLine} line */
const keyOf = ({ pod, container, time, text }) => JSON.stringify([pod, container, time, text]);

/** @param {LogLine} line */
function drawLine(line) {
  const { time, text } = line;
  const stamp = time && element("time", { datetime: time }, new Date(time).toLocaleTimeString());
  return element("div", { "data-key": keyOf(line) }, stamp, text || " ");
}

/**
 * @param {string} title
 * @param {string} whenEmpty
 * @param {(append: (lines: LogLine[]) => void, signal: AbortSignal, mayStream: boolean) => Promise<void>} read
 * @returns {import("./tabs.js").Tab}
 */
function logTab(title, whenEmpty, read) {
  const output = element("div", { class: "output log", role: "log", tabindex: "0", "aria-label": title, "data-empty": whenEmpty });
  const outlet = element("div", { class: "outlet padded" });

  /** Each read starts with lines that an earlier one has shown. */
  function appender() {
    /** @type {Map<string | null, number>} */
    const shown = new Map();
    for (const key of [...output.children].map((line) => line.getAttribute("data-key"))) shown.set(key, (shown.get(key) ?? 0) + 1);
    /** @param {LogLine} line */
    function isNew(line) {
      const count = shown.get(keyOf(line)) ?? 0;
      if (count > 0) shown.set(keyOf(line), count - 1);
      return count === 0;
    }
    return (/** @type {LogLine[]} */ lines) => {
      const wasAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 24;
      outlet.replaceChildren();
      output.append(...lines.slice(-KEPT_LINES).filter(isNew).map(drawLine));
      while (output.childElementCount > KEPT_LINES) output.firstElementChild?.remove();
      if (wasAtEnd) output.scrollTop = output.scrollHeight;
    };
  }

  return {
    title,
    element: element("div", {}, outlet, output),
    async show(left) {
      output.replaceChildren();
      takeTurn();
      for (; !left.aborted; await pause(REREAD_MILLISECONDS)) {
        const mayStream = !turn.signal.aborted;
        const signal = mayStream ? AbortSignal.any([left, turn.signal]) : left;
        await read(appender(), signal, mayStream).catch((error) => signal.aborted || fill(outlet, describeError(error)));
      }
    },
  };
}

/** @param {string} name */
export function functionLogTab(name) {
  return logTab("Logs", "Following the log. Lines appear here as the function writes them.", async (append, signal, mayStream) => {
    if (mayStream) return follow(functionPath(name, "logs?follow=true"), { signal }, append);
    /** @type {{lines: LogLine[]}} */
    const { lines } = await call("GET", functionPath(name, "logs"), { signal });
    append(lines);
  });
}

/** @param {FunctionDetail} detail */
export function buildLogTab({ name, built }) {
  const whenEmpty = built ? "The build has written nothing yet." : "This function runs its code as it is, with no build.";
  return logTab("Build log", whenEmpty, async (append, signal, mayStream) => {
    if (!built) return;
    /** @type {{log: string}} */
    const { log } = await call("GET", functionPath(name, "buildlog"), { signal });
    append(log ? log.trimEnd().split("\n").map((text) => ({ time: null, text })) : []);
    if (mayStream) await follow(functionPath(name, "buildlog?follow=true&tail=0"), { signal }, append);
  });
}
