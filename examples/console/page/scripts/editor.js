// A real text area, made transparent, over a highlighted copy of its text.

import { debounced, element, fill, prose, uniqueId } from "./dom.js";
import { highlight } from "./highlight.js";

const CHECK_DELAY_MILLISECONDS = 400;
/** Longer code is shown plain, since drawing it at each key would be slow. */
const MAX_HIGHLIGHTED_LENGTH = 200_000;

/** @param {{tokens: import("./highlight.js").Token[], severity?: string, message?: string}} line */
function drawLine({ tokens, severity, message }) {
  const text = element("span", { class: "text" });
  tokens.forEach((token) => text.append(token.kind ? element("span", { class: token.kind }, token.text) : token.text));
  return element("div", { class: "line", "data-severity": severity, "data-message": message?.replaceAll("`", "") }, text);
}

export class Editor {
  /** @type {string | null} */
  #language = null;
  /** @type {string | null} */
  #file = null;
  /** @type {Diagnostic[]} */
  #diagnostics = [];
  /** @type {string[]} What each drawn line shows. */
  #drawn = [];
  #original = "";
  #loaded = "";
  #checks = 0;
  /** Tab moves on until the user works in the editor, and again after Escape. */
  #tabIndents = false;
  #check;
  #lines = element("div", { class: "lines", "aria-hidden": "true" });
  #problems = element("ul", { class: "problems", "aria-label": "Problems", "aria-live": "polite", id: uniqueId() });
  #input = element("textarea", {
    name: "code",
    "aria-label": "Code",
    "aria-describedby": this.#problems.id,
    wrap: "off",
    spellcheck: "false",
    autocapitalize: "off",
    autocomplete: "off",
  });

  /** @param {(code: string) => Promise<{diagnostics: Diagnostic[]}>} check */
  constructor(check) {
    this.#check = check;
    const sheet = element("div", { class: "sheet" }, this.#lines, this.#input);
    const viewport = element("div", { class: "viewport", tabindex: "-1" }, sheet);
    this.element = element("div", { class: "editor" }, viewport, this.#problems);
    const checkSoon = debounced(CHECK_DELAY_MILLISECONDS, () => this.check());
    this.#input.addEventListener("input", () => {
      this.#tabIndents = true;
      this.#checks += 1;
      this.#drawLines();
      checkSoon();
    });
    this.#input.addEventListener("pointerdown", () => (this.#tabIndents = true));
    this.#input.addEventListener("blur", () => (this.#tabIndents = false));
    this.#input.addEventListener("keydown", (event) => this.#handleKey(event));
  }

  /** The text, with the line endings that it came with. */
  get code() {
    if (!this.isEdited) return this.#original;
    return this.#original.includes("\r\n") ? this.#input.value.replaceAll("\n", "\r\n") : this.#input.value;
  }

  /** The text before the user's edits. */
  get saved() {
    return this.#original;
  }

  get isEdited() {
    return this.#input.value !== this.#loaded;
  }

  /**
   * @param {string} code
   * @param {{language: string | null, file?: string | null, isReadOnly?: boolean}} about
   */
  load(code, { language, file = null, isReadOnly = false }) {
    [this.#language, this.#file, this.#input.readOnly] = [language, file, isReadOnly];
    this.markSaved(code);
    if (this.isEdited) this.#input.value = code;
    this.#diagnostics = [];
    this.#problems.replaceChildren();
    this.#drawLines();
  }

  /** @param {string} code What was saved. The user may have typed on since. */
  markSaved(code) {
    this.#original = code;
    this.#loaded = code.replaceAll(/\r\n?/g, "\n");
  }

  /** @param {string} code Takes the place of the text, as an edit that the user can undo. */
  replace(code) {
    this.#input.focus();
    this.#input.select();
    document.execCommand("insertText", false, code);
  }

  /** @param {string | null} language */
  setLanguage(language) {
    this.#language = language;
    this.#drawLines();
  }

  /** Checks the text. An answer that a later edit has overtaken is dropped. */
  async check() {
    this.#checks += 1;
    const number = this.#checks;
    if (this.#input.readOnly) return;
    const { diagnostics } = await this.examine(this.code);
    if (number === this.#checks) this.showDiagnostics(diagnostics);
  }

  /** @param {string} code Is checked as if it were the text. */
  examine(code) {
    return this.#check(code).catch((error) => {
      const note = { severity: "note", code: "not-checked", message: `not checked: ${error.message}` };
      return { diagnostics: [/** @type {Diagnostic} */ (note)] };
    });
  }

  /** @param {Diagnostic[]} diagnostics */
  showDiagnostics(diagnostics) {
    this.#diagnostics = diagnostics;
    this.#input.ariaInvalid = String(diagnostics.some(({ severity }) => severity === "error"));
    this.#drawLines();
    const items = diagnostics.map((diagnostic) => this.#drawProblem(diagnostic));
    fill(this.#problems, ...items, items.length === 0 && element("li", { class: "clean" }, "No problems found"));
  }

  /** @param {Diagnostic} diagnostic */
  #lineOf({ file, line }) {
    return !this.#file || !file || file === this.#file ? line : null;
  }

  #drawLines() {
    const code = this.#input.value;
    const isPlain = code.length > MAX_HIGHLIGHTED_LENGTH;
    this.element.classList.toggle("plain", isPlain);
    /** @type {Parameters<typeof drawLine>[0][]} */
    const lines = (isPlain ? [] : highlight(code, this.#language)).map((tokens) => ({ tokens }));
    for (const diagnostic of this.#diagnostics) {
      const number = this.#lineOf(diagnostic);
      const line = number ? lines[Math.min(number, lines.length) - 1] : undefined;
      if (line && line.severity !== "error") [line.severity, line.message] = [diagnostic.severity, diagnostic.message];
    }
    // Only the lines that differ are drawn again, since laying out all of them is slow.
    const [before, after] = [this.#drawn, lines.map((line) => JSON.stringify(line))];
    const shorter = Math.min(before.length, after.length);
    let [head, tail] = [0, 0];
    while (head < shorter && before[head] === after[head]) head += 1;
    while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail += 1;
    [...this.#lines.children].slice(head, before.length - tail).forEach((line) => line.remove());
    const changed = document.createDocumentFragment();
    lines.slice(head, after.length - tail).forEach((line) => changed.append(drawLine(line)));
    this.#lines.insertBefore(changed, this.#lines.children[head] ?? null);
    this.#drawn = after;
    if (!isPlain) this.#input.scrollTo(0, 0);
  }

  /** @param {Diagnostic} diagnostic */
  #drawProblem(diagnostic) {
    const { severity, message, help, file, column } = diagnostic;
    const line = this.#lineOf(diagnostic);
    const jump = line ? element("button", { type: "button", class: "place" }, `Line ${line}`) : null;
    jump?.addEventListener("click", () => this.#moveTo(line ?? 1, column ?? 1));
    const elsewhere = !line && diagnostic.line ? element("span", { class: "place" }, `${file}:${diagnostic.line}`) : null;
    return element(
      "li",
      { "data-severity": severity },
      element("span", { class: "severity" }, severity),
      jump ?? elsewhere,
      element("span", { class: "message" }, ...prose(message), help && element("small", {}, ...prose(help))),
    );
  }

  /**
   * @param {number} line
   * @param {number} column
   */
  #moveTo(line, column) {
    const before = this.#input.value.split("\n").slice(0, line - 1);
    const offset = before.reduce((sum, text) => sum + text.length + 1, column - 1);
    this.#input.focus();
    this.#input.setSelectionRange(offset, offset);
    this.#lines.children[line - 1]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    if (event.key === "Escape" && this.#tabIndents) {
      event.preventDefault();
      this.#tabIndents = false;
    } else if (event.key === "Tab" && this.#tabIndents && !event.shiftKey && !this.#input.readOnly) {
      event.preventDefault();
      this.#input.selectionEnd = this.#input.selectionStart;
      // Unlike setting the value, this keeps the undo history.
      document.execCommand("insertText", false, /^\t/m.test(this.#input.value) ? "\t" : "    ");
    } else if (event.key === "Enter" && !event.isComposing && !event.ctrlKey && !event.metaKey && !this.#input.readOnly) {
      event.preventDefault();
      const before = this.#input.value.slice(0, this.#input.selectionStart);
      const indent = /^[ \t]*/.exec(before.slice(before.lastIndexOf("\n") + 1))?.[0];
      document.execCommand("insertText", false, `\n${indent}`);
    }
  }
}
