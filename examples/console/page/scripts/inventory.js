// The namespace's objects, read again whenever the console's watches report a change.

import { call, follow } from "./api.js";

const KINDS = ["functions", "environments", "packages", "httptriggers", "timetriggers", "mqtriggers", "watchtriggers"];
const BATCH_MILLISECONDS = 150;
const RECONNECT_MILLISECONDS = 2000;

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => window.setTimeout(resolve, milliseconds));

/** @returns {Promise<Inventory>} */
export async function readInventory() {
  return Object.fromEntries(await Promise.all(KINDS.map(async (kind) => [kind, await call("GET", kind)])));
}

/**
 * @param {(inventory: Inventory) => void} onChange
 * @param {(isLive: boolean) => void} onConnection
 */
export function watchInventory(onChange, onConnection) {
  let [isStale, isReading] = [false, false];

  async function refresh() {
    isStale = true;
    if (isReading) return;
    isReading = true;
    while (isStale) {
      await pause(BATCH_MILLISECONDS);
      isStale = false;
      try {
        onChange(await readInventory());
        onConnection(true);
      } catch {
        onConnection(false);
        isStale = !document.hidden;
        await pause(RECONNECT_MILLISECONDS);
      }
    }
    isReading = false;
  }

  /** @param {AbortSignal} signal */
  async function listen(signal) {
    while (!signal.aborted) {
      await follow("events", signal, (events) => events.length > 0 && refresh()).catch(() => undefined);
      if (!signal.aborted) onConnection(false);
      await pause(RECONNECT_MILLISECONDS);
    }
  }

  // A browser has few connections to one host, so a hidden tab gives its own up.
  let connection = new AbortController();
  function reconnect() {
    connection.abort();
    connection = new AbortController();
    if (!document.hidden) listen(connection.signal);
  }
  document.addEventListener("visibilitychange", reconnect);
  reconnect();
}
