// The function that is open. Every write names the version that the user saw, so none is lost.

import { call, functionPath } from "./api.js";

/** @typedef {{isEdited: () => boolean, reset: () => unknown}} Draft */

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
   * @param {() => void} [onWritten] Lets a draft count itself as saved.
   */
  async write(method, part, body, onWritten) {
    this.#writes += 1;
    try {
      /** @type {{version: string}} */
      const { version } = await call(method, functionPath(this.detail.name, part), { body, version: this.detail.version });
      this.detail = { ...this.detail, version };
      onWritten?.();
      const detail = await this.#read();
      await this.#replace(detail, this.#drafts.filter((draft) => !draft.isEdited()));
    } finally {
      this.#writes -= 1;
    }
  }

  /** Drops the user's edits for what the cluster has. */
  async reload() {
    await this.#replace(await this.#read(), this.#drafts);
  }

  /**
   * Takes in someone else's change, unless that would drop an edit.
   * @param {FunctionSummary} latest
   */
  async follow(latest) {
    const seen = this.detail;
    const isFree = () => this.#writes === 0 && !this.isEdited && this.detail === seen;
    if (JSON.stringify({ ...seen, ...latest }) === JSON.stringify(seen) || !isFree()) return;
    const detail = await this.#read();
    if (isFree()) await this.#replace(detail, this.#drafts);
  }

  /** @returns {Promise<FunctionDetail>} */
  #read() {
    return call("GET", functionPath(this.detail.name));
  }

  /**
   * @param {FunctionDetail} detail
   * @param {Draft[]} drafts Those that are to show it.
   */
  async #replace(detail, drafts) {
    const shown = { ...detail, version: this.detail.version };
    this.detail = shown;
    this.#onChange();
    await Promise.all(drafts.map((draft) => draft.reset()));
    // An edit that is left began on the older version, and must not replace what came since.
    if (this.detail === shown && !this.isEdited) this.detail = detail;
  }
}
