// A conversation about the code in an editor. Answers are text, and code is applied only on request.

import { ApiError, follow } from "./api.js";
import { button, field, textArea } from "./controls.js";
import { difference } from "./difference.js";
import { element, fill, prose } from "./dom.js";
import { attempt } from "./feedback.js";

/** @import { Editor } from "./editor.js" */
/** @typedef {{function?: string, language?: string | null, file?: string | null}} Subject */

const REMEMBERED_MESSAGES = 8;

/**
 * @param {Editor} editor
 * @param {string} code
 * @param {() => boolean} isCurrent Whether the editor still holds what the assistant was shown.
 */
async function drawProposal(editor, code, isCurrent) {
  const changes = difference(editor.code, code);
  const { diagnostics } = await editor.examine(code);
  const problems = diagnostics.map(({ severity, line, message }) =>
    element("p", { class: severity === "error" ? "bad" : "muted" }, line ? `Line ${line}: ` : "", ...prose(message)),
  );
  const outlet = element("div", { class: "outlet" });
  const hasErrors = diagnostics.some(({ severity }) => severity === "error");
  async function apply() {
    if (!isCurrent()) throw new Error("the code has changed since this was proposed: ask again");
    editor.replace(code);
    fill(actions, element("span", { class: "muted" }, "It is in the editor, and not saved yet."));
  }
  const applyButton = button(hasErrors ? "Apply anyway" : "Apply", () => attempt(applyButton, outlet, apply));
  const actions = element("div", { class: "actions" }, applyButton, button("Dismiss", () => proposal.remove()));
  const verdict = problems.length > 0 ? problems : [element("p", { class: "good" }, "The checks found no problem.")];
  /** @type {HTMLElement} */
  const proposal = element("div", { class: "stack" }, changes, ...verdict, outlet, actions);
  return proposal;
}

/**
 * @param {Editor} editor
 * @param {() => Subject} subject
 * @param {AbortSignal} signal
 */
export function assistantPanel(editor, subject, signal) {
  /** @type {{role: "user" | "assistant", content: string}[]} */
  const messages = [];
  const hint = "Ask about this code, or have it written or changed. The code and its log go to your operator's chat service.";
  const conversation = element("div", { class: "stack conversation", role: "log", "aria-label": "Conversation", tabindex: "0", "data-empty": hint });
  const question = textArea("question", "");
  const outlet = element("div", { class: "outlet" });
  let answering = new AbortController();

  /** @param {string} content */
  async function converse(content) {
    const [about, { code }] = [subject(), editor];
    const failures = document.querySelectorAll('[role="alert"], .reply:has(.badge.bad) .output');
    const failure = [...failures].map((node) => node.textContent).join("\n");
    const body = { ...about, code, failure, messages: [...messages.slice(-REMEMBERED_MESSAGES), { role: "user", content }] };
    const answer = element("p", { class: "sentence answer" });
    conversation.append(element("p", { class: "sentence question" }, content), answer);
    /** @type {{text?: string, done?: boolean, proposal?: string | null}} */
    let last = {};
    await follow("assistant", { body, signal: AbortSignal.any([signal, answering.signal]) }, (/** @type {(typeof last)[]} */ events) => {
      answer.append(events.map(({ text }) => text ?? "").join(""));
      last = events.at(-1) ?? last;
      conversation.scrollTop = conversation.scrollHeight;
    });
    if (!last.done) throw new ApiError(502, { error: "the answer was cut short" });
    messages.push({ role: "user", content }, { role: "assistant", content: answer.textContent ?? "" });
    if (question.value === content) question.value = "";
    const isCurrent = () => editor.code === code && subject().file === about.file;
    if (last.proposal) conversation.append(await drawProposal(editor, last.proposal, isCurrent));
    conversation.scrollTop = conversation.scrollHeight;
  }

  /** @param {string} content */
  function ask(content) {
    if (!content.trim()) return question.focus();
    return attempt(askButton, outlet, async () => {
      [answering, stop.hidden] = [new AbortController(), false];
      try {
        await converse(content);
      } catch (error) {
        if (!answering.signal.aborted) throw error;
      } finally {
        stop.hidden = true;
      }
    });
  }

  const askButton = button("Ask", () => ask(question.value), { kind: "primary" });
  const stop = button("Stop", () => answering.abort());
  stop.hidden = true;
  question.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    ask(question.value);
  });
  const explain = button("Explain the failure", () => ask("Why does this function fail, and how do I fix it?"));
  const actions = element("div", { class: "actions" }, askButton, explain, stop);
  return element("div", { class: "stack padded" }, conversation, outlet, field("Question", question), actions);
}
