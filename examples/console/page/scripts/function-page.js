// One function: its code, a way to call it, and what can be done to it.

import { call, functionPath } from "./api.js";
import { assistantPanel } from "./assistant.js";
import { codePanel } from "./code-panel.js";
import { button, field, input, nameInput } from "./controls.js";
import { confirmDelete, openDialog } from "./dialogs.js";
import { badge, functionAddress, functionLink, moment, mono, routeWithCopy } from "./display.js";
import { drawnOnChange, element } from "./dom.js";
import { toast } from "./feedback.js";
import { historyTab, openRollback } from "./history.js";
import { icon } from "./icons.js";
import { invokePanel } from "./invoke.js";
import { languageTitle } from "./languages.js";
import { buildLogTab, functionLogTab } from "./logs.js";
import { metricsCard } from "./metrics.js";
import { OpenFunction } from "./open-function.js";
import { settingsTab, variablesTab } from "./settings.js";
import { tabGroup } from "./tabs.js";
import { openSchedule, triggersView } from "./triggers.js";
import { guard } from "./unsaved.js";

/** @param {string} source */
function openClone(source) {
  const [name, route] = [nameInput("new_name"), input("route", { placeholder: "The new name" })];
  openDialog({
    title: `Clone ${source}`,
    fields: [field("New name", name, "The copy gets its own code, variables and route"), field("Route", route)],
    action: "Clone",
    async submit() {
      await call("POST", functionPath(source, "clone"), { body: { new_name: name.value, route: route.value } });
      toast(`Cloned ${source} to ${name.value}`);
      location.hash = functionAddress(name.value);
    },
  });
}

/** @param {FunctionDetail} detail */
function drawFacts(detail) {
  /** @type {[string, import("./dom.js").Child][]} */
  const facts = [
    ["Status", badge(detail.status)],
    ["Problem", detail.problem],
    ["Route", routeWithCopy(detail)],
    ["Language", languageTitle(detail.language)],
    ["Environment", mono(detail.environment)],
    ["Entry point", detail.entrypoint && mono(detail.entrypoint)],
    ["Cloned from", detail.cloned_from && functionLink(detail.cloned_from)],
    ["Expires", detail.expires_at && moment(detail.expires_at)],
  ];
  return facts.map(([term, value]) => value && element("div", {}, element("dt", {}, term), element("dd", {}, value)));
}

/**
 * @param {string} name
 * @param {Session} session
 * @param {AbortSignal} signal Aborts when the user leaves the page.
 * @returns {Promise<View>}
 */
export async function functionPage(name, session, signal) {
  const facts = element("dl", { class: "facts" });
  const showFacts = drawnOnChange(facts, drawFacts);
  const open = new OpenFunction(await call("GET", functionPath(name), { signal }), showDetail);
  let [isDeleted, wasListed] = [false, false];

  function showDetail() {
    showFacts(open.detail);
    request.showRoutes(open.detail);
    history.refresh();
    rollback.disabled = !open.detail.can_roll_back;
  }

  function remove() {
    confirmDelete(name, functionPath(name), "Its routes, triggers and code are deleted too. This cannot be undone.", {
      version: open.version,
      afterwards() {
        isDeleted = true;
        location.hash = "#/functions";
      },
    });
  }

  /** @param {KeyboardEvent} event */
  function saveByKey(event) {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (document.querySelector("dialog")) return;
    const focused = document.activeElement?.closest("[data-saves] form");
    const unsaved = source.editor.isEdited ? null : details.querySelector("[data-saves=variables] form");
    const form = focused ?? unsaved;
    if (form instanceof HTMLFormElement) form.requestSubmit();
    else source.save();
  }

  const rollback = button("Roll back", () => openRollback(open), { symbol: "undo" });
  const actions = element(
    "div",
    { class: "actions" },
    button("Schedule", () => openSchedule(name), { symbol: "clock" }),
    button("Clone", () => openClone(name), { symbol: "copy" }),
    rollback,
    button("Delete", remove, { kind: "caution", symbol: "trash" }),
  );
  const back = element("a", { class: "button quiet", href: "#/functions", "aria-label": "All functions" }, icon("back"));
  const header = element("div", { class: "page-head" }, element("div", { class: "route" }, back, element("h1", {}, name)), actions);
  const triggers = triggersView(name);
  const [source, request, history] = [codePanel(open), invokePanel(name), historyTab(open)];
  const tabs = [
    functionLogTab(name),
    buildLogTab(open.detail),
    variablesTab(open),
    { title: "Triggers", element: triggers.element },
    history,
    settingsTab(open),
  ];
  const subject = () => ({ function: name, file: source.file() });
  if (session.assistant) tabs.push({ title: "Assistant", element: assistantPanel(source.editor, subject, signal) });
  const details = tabGroup("Details", tabs, signal);
  const work = element("div", { class: "stack" }, source.element, details, metricsCard(session, signal, name));
  document.addEventListener("keydown", saveByKey, { signal });
  guard(() => open.isEdited && !isDeleted, signal);
  showDetail();
  return {
    element: element("div", { class: "stack" }, header, facts, element("div", { class: "workbench" }, work, request.element)),
    recover() {
      history.refresh();
      source.editor.check();
    },
    update(inventory) {
      triggers.update?.(inventory);
      const latest = inventory.functions.find((item) => item.name === name);
      // A failed read leaves the page as it is, and the next change tries again.
      if (latest) open.follow(latest).catch(() => undefined);
      else if (wasListed) showFacts({ ...open.detail, status: "deleted" });
      wasListed ||= Boolean(latest);
    },
  };
}
