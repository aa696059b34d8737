// The namespace's objects, read again whenever the console's watches have seen a change.
//
// The page asks each second, and holds no stream open: a browser has six connections to a host
// for all its windows, and a stream is as silent on a hung console as on a quiet one.

import { ApiError, call } from "./api.js";
import { pause } from "./dom.js";

const KINDS = ["functions", "environments", "packages", "httptriggers", "timetriggers", "mqtriggers", "watchtriggers"];
const POLL_MILLISECONDS = 700;
const STATUS_TIMEOUT_MILLISECONDS = 5000;
const READ_TIMEOUT_MILLISECONDS = 60_000;

/** @returns {Promise<Inventory>} */
async function readInventory() {
  const signal = AbortSignal.timeout(READ_TIMEOUT_MILLISECONDS);
  return Object.fromEntries(await Promise.all(KINDS.map(async (kind) => [kind, await call("GET", kind, { signal })])));
}

/**
 * @param {(inventory: Inventory) => void} onChange
 * @param {(fault: ApiError | null) => void} onConnection
 */
export async function watchInventory(onChange, onConnection) {
  let [shown, staleAt, isReading] = [0, 0, false];
  /** @type {ApiError | null} */
  let readFault = null;

  /** @param {number} revision */
  async function refresh(revision) {
    isReading = true;
    try {
      const inventory = await readInventory();
      [shown, readFault] = [revision, null];
      staleAt = Math.min(...inventory.timetriggers.flatMap(({ next_runs: runs }) => runs.slice(0, 1).map(Date.parse)));
      onChange(inventory);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      readFault = error;
    } finally {
      isReading = false;
    }
  }

  for (; ; await pause(POLL_MILLISECONDS)) {
    if (document.hidden && shown) continue;
    try {
      /** @type {{revision: number}} */
      const { revision } = await call("GET", "status", { signal: AbortSignal.timeout(STATUS_TIMEOUT_MILLISECONDS) });
      if (!isReading && (revision !== shown || Date.now() > staleAt || readFault)) refresh(revision);
      if (shown || readFault) onConnection(readFault);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      staleAt = 0;
      onConnection(error);
    }
  }
}
