// The function that is open. Every write names a version, so that nobody's save is lost.

import { ApiError, call, functionPath } from "./api.js";

const SAVE_ATTEMPTS = 3;

/** @typedef {{isEdited: () => boolean, reset: () => unknown}} Draft */

/**
 * A write of one part of the function, such as a file.
 * @typedef {object} Edit
 * @property {string} part Its path in the API.
 * @property {object} body
 * @property {string} base What the part held when the edit began.
 * @property {(detail: FunctionDetail) => string | Promise<string>} read What it holds in `detail`.
 * @property {(written: FunctionDetail) => void} onWritten Lets a draft count itself as saved.
 */

export class OpenFunction {
  /** @type {Draft[]} */
  #drafts = [];
  #writes = 0;
  #onChange;

  /**
   * @param {FunctionDetail} detail
   * @param {() => void} onChange
   */
  constructor(detail, onChange) {
    this.detail = detail;
    /** The last version of which the user has been shown every part. */
    this.version = detail.version;
    this.#onChange = onChange;
  }

  /** @param {Draft} draft A part of the page in which the user edits it. */
  track(draft) {
    this.#drafts.push(draft);
  }

  get isEdited() {
    return this.#drafts.some((draft) => draft.isEdited());
  }

  /**
   * @param {string} method
   * @param {string} part
   * @param {object} body
   * @param {{version?: string, onWritten?: Edit["onWritten"]}} [options]
   */
  async write(method, part, body, { version = this.version, onWritten } = {}) {
    this.#writes += 1;
    try {
      /** @type {FunctionDetail} */
      const written = await call(method, functionPath(this.detail.name, part), { body, version });
      if (version === this.version) this.version = written.version;
      onWritten?.(written);
      // The write stands even if this read fails.
      await this.refresh().catch(() => undefined);
      return written;
    } finally {
      this.#writes -= 1;
    }
  }

  /**
   * Saves, whatever others have done to other parts.
   * @param {Edit} edit
   * @returns {Promise<string | null>} What someone else has saved to this part, if that stopped it.
   */
  async save({ part, body, base, read, onWritten }) {
    for (let [version, attempt] = [this.version, 1]; ; attempt += 1) {
      try {
        await this.write("PUT", part, body, { version, onWritten });
        return null;
      } catch (error) {
        if (!(error instanceof ApiError) || error.status !== 409 || attempt === SAVE_ATTEMPTS) throw error;
        const latest = await this.#read();
        if (latest.version === version) throw error;
        const theirs = await read(latest);
        if (theirs !== base) return theirs;
        ({ version } = latest);
      }
    }
  }

  /** @param {Draft[]} dropped Drafts whose edits give way to what the cluster has. */
  async refresh(dropped = []) {
    await this.#show(await this.#read(), dropped);
  }

  /** Drops every edit. */
  reload() {
    return this.refresh(this.#drafts);
  }

  /**
   * Takes in someone else's change, wherever that drops no edit.
   * @param {FunctionSummary} latest
   */
  async follow(latest) {
    const seen = this.detail;
    const isFree = () => this.#writes === 0 && this.detail === seen;
    if (JSON.stringify({ ...seen, ...latest }) === JSON.stringify(seen) || !isFree()) return;
    const detail = await this.#read();
    if (isFree()) await this.#show(detail, []);
  }

  /** @returns {Promise<FunctionDetail>} */
  #read() {
    return call("GET", functionPath(this.detail.name));
  }

  /**
   * @param {FunctionDetail} detail
   * @param {Draft[]} dropped
   */
  async #show(detail, dropped) {
    this.detail = detail;
    this.#onChange();
    await Promise.all(this.#drafts.filter((draft) => dropped.includes(draft) || !draft.isEdited()).map((draft) => draft.reset()));
    // An edit that is left began on the older version, and must not replace what came since.
    if (this.detail === detail && !this.isEdited) this.version = detail.version;
  }
}
