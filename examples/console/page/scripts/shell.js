// The frame around every view, and the choice of view by the address.

import { setToken } from "./api.js";
import { connectionState } from "./connection.js";
import { button } from "./controls.js";
import { element, fill } from "./dom.js";
import { describeError } from "./feedback.js";
import { functionPage } from "./function-page.js";
import { icon } from "./icons.js";
import { watchInventory } from "./inventory.js";
import { environmentsView, functionsView, packagesView, routesView } from "./lists.js";
import { triggersOf, triggersView } from "./triggers.js";
import { discardAndReload, mayDiscard } from "./unsaved.js";
import { usageView } from "./usage.js";

/**
 * @type {{title: string, symbol: import("./icons.js").IconName, items?: (inventory: Inventory) => unknown[],
 *   view: (session: Session, signal: AbortSignal) => View}[]}
 */
const SECTIONS = [
  { title: "Functions", symbol: "bolt", items: (inventory) => inventory.functions, view: functionsView },
  { title: "Environments", symbol: "layers", items: (inventory) => inventory.environments, view: environmentsView },
  { title: "Packages", symbol: "box", items: (inventory) => inventory.packages, view: packagesView },
  { title: "Routes", symbol: "route", items: (inventory) => inventory.httptriggers, view: routesView },
  { title: "Triggers", symbol: "clock", items: triggersOf, view: () => triggersView() },
  { title: "Usage", symbol: "chart", view: usageView },
];

export function brand() {
  const logo = element("img", { src: "icon.svg", alt: "", width: "28", height: "28" });
  return element("a", { class: "brand", href: "#/functions" }, logo, "Fission", element("span", {}, "Console"));
}

/**
 * @param {Session} session
 * @param {HTMLElement} connection
 */
function topBar({ namespace, release, sandbox }, connection) {
  function signOut() {
    if (!mayDiscard()) return;
    setToken("");
    discardAndReload();
  }
  const place = element("span", { class: "muted" }, `${sandbox ? "Sandbox" : "Fission"} ${release} · `, element("strong", {}, namespace));
  const tools = element("div", { class: "actions" }, place, connection, button("Sign out", signOut, { kind: "quiet" }));
  return element("header", { class: "top-bar" }, element("div", {}, brand(), tools));
}

function sectionLinks() {
  return SECTIONS.map((section) => {
    const count = element("strong");
    const address = `#/${section.title.toLowerCase()}`;
    const link = element("a", { href: address }, icon(section.symbol), element("span", {}, section.title), count);
    return { ...section, address, link, count };
  });
}

/**
 * @param {HTMLElement} root
 * @param {Session} session
 */
export function startShell(root, session) {
  const sections = sectionLinks();
  const navigation = element("nav", { class: "counts", "aria-label": "Kinds" }, ...sections.map(({ link }) => link));
  const content = element("div", { tabindex: "-1" });
  const connection = connectionState(session, recover);
  let [address, visit, isShown] = [location.hash, new AbortController(), false];
  /** @type {Inventory | undefined} */
  let inventory;
  /** @type {View | undefined} */
  let view;

  /** @param {Inventory} latest */
  function update(latest) {
    inventory = latest;
    sections.forEach(({ count, items }) => fill(count, items && String(items(latest).length)));
    view?.update?.(latest);
  }

  function recover() {
    if (isShown) view?.recover?.();
    else show();
  }

  /**
   * @param {unknown} error
   * @returns {View}
   */
  function failedView(error) {
    return { element: element("div", { class: "stack" }, describeError(error), element("div", {}, button("Try again", show))) };
  }

  async function show() {
    visit.abort();
    visit = new AbortController();
    const { signal } = visit;
    address = location.hash;
    const current = sections.find((section) => address.startsWith(section.address)) ?? sections[0];
    const name = /^#\/functions\/(.+)/.exec(address)?.[1];
    [view, isShown] = [undefined, false];
    if (name) fill(content, element("p", { class: "empty" }, "Loading…"));
    try {
      const next = name ? await functionPage(name, session, signal) : current.view(session, signal);
      if (signal.aborted) return;
      [view, isShown] = [next, true];
    } catch (error) {
      if (signal.aborted) return;
      view = failedView(error);
    }
    sections.forEach(({ link }) => (link.ariaCurrent = link === current.link ? "page" : null));
    navigation.hidden = Boolean(name);
    document.title = `${name ?? current.title} · Fission Console`;
    fill(content, !name && element("h1", { class: "unseen" }, "Fission Console"), view.element);
    if (inventory) update(inventory);
    if (name) content.focus({ preventScroll: true });
  }

  window.addEventListener("hashchange", () => {
    if (!mayDiscard()) return history.pushState(null, "", address);
    document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
    show();
  });
  fill(root, topBar(session, connection.light), element("main", { class: "stack" }, connection.banner, navigation, content));
  watchInventory(update, connection.show);
  show();
}
