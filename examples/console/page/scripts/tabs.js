import { element, uniqueId } from "./dom.js";

/** @typedef {{title: string, element: HTMLElement, show?: (signal: AbortSignal) => unknown}} Tab */

/**
 * Tabs that the arrow keys move between. A tab's `show` gets a signal that aborts when it is left,
 * or when the page is hidden, since a browser has few connections to one host.
 * @param {string} label
 * @param {Tab[]} tabs
 * @param {AbortSignal} signal
 */
export function tabGroup(label, tabs, signal) {
  const panel = element("div", { role: "tabpanel", id: uniqueId() });
  const handles = tabs.map(({ title }) =>
    element("button", { type: "button", role: "tab", id: uniqueId(), "aria-controls": panel.id }, title),
  );
  let [current, shown] = [tabs[0], new AbortController()];

  function show() {
    shown.abort();
    shown = new AbortController();
    if (!document.hidden) current.show?.(AbortSignal.any([signal, shown.signal]));
  }

  /** @param {number} chosen */
  function choose(chosen) {
    current = tabs[chosen];
    handles.forEach((handle, index) => {
      handle.ariaSelected = String(index === chosen);
      handle.tabIndex = index === chosen ? 0 : -1;
    });
    panel.setAttribute("aria-labelledby", handles[chosen].id);
    panel.replaceChildren(current.element);
    show();
  }

  handles.forEach((handle, index) => {
    handle.addEventListener("click", () => choose(index));
    handle.addEventListener("keydown", (event) => {
      const wanted = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
      if (wanted === undefined) return;
      event.preventDefault();
      const next = (wanted + tabs.length) % tabs.length;
      handles[next].focus();
      choose(next);
    });
  });
  document.addEventListener("visibilitychange", show, { signal });
  choose(0);
  const list = element("div", { role: "tablist", "aria-label": label }, ...handles);
  return element("section", { class: "card" }, list, panel);
}
