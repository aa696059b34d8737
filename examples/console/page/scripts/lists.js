// The tables of functions, environments, packages and routes.

import { call } from "./api.js";
import { button, field, fieldRow, input, nameInput } from "./controls.js";
import { deleteButton, openDialog } from "./dialogs.js";
import { badge, card, functionLink, moment, mono, routeWithCopy, table } from "./display.js";
import { drawnOnChange, element } from "./dom.js";
import { toast } from "./feedback.js";
import { languageTitle } from "./languages.js";
import { metricsCard } from "./metrics.js";
import { openNewFunction } from "./new-function.js";

/** @import { Child } from "./dom.js" */

/**
 * A table with a search box.
 * @template {object} Item
 * @param {object} list
 * @param {string} list.title
 * @param {(inventory: Inventory) => Item[]} list.items
 * @param {string[]} list.headings
 * @param {(item: Item) => Child[]} list.row
 * @param {(item: Item) => (string | null)[]} list.searched
 * @param {Child} [list.tool]
 * @returns {Required<Pick<View, "element" | "update">>}
 */
function listView({ title, items, headings, row, searched, tool }) {
  const noun = title.toLowerCase();
  const search = input("search", { type: "search", placeholder: "Search", "aria-label": `Search ${noun}` });
  const body = element("div");
  /** @type {Item[]} */
  let all = [];
  const draw = drawnOnChange(body, (/** @type {[Item[], string]} */ [shown, whenEmpty]) => [
    table(headings, shown.map(row), whenEmpty),
  ]);
  function filter() {
    const wanted = search.value.trim().toLowerCase();
    const matches = all.filter((item) => searched(item).some((text) => text?.toLowerCase().includes(wanted)));
    draw([matches, all.length > 0 ? `No ${noun} match the search.` : `No ${noun} yet.`]);
  }
  search.addEventListener("input", filter);
  return {
    element: card(title, [search, tool], body),
    update(inventory) {
      all = items(inventory);
      filter();
    },
  };
}

/** @param {string} name */
const title = (name) => element("span", { class: "name" }, name);

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 * @returns {View}
 */
export function functionsView(session, signal) {
  /** @type {EnvironmentSummary[]} */
  let environments = [];
  const view = listView({
    title: "Functions",
    items: (inventory) => inventory.functions,
    headings: ["Name", "Status", "Route", "Language", "Environment"],
    row: (item) => [
      element("span", {}, functionLink(item.name), item.expires_at && element("small", {}, "Expires ", moment(item.expires_at))),
      badge(item.status),
      routeWithCopy(item),
      languageTitle(item.language),
      mono(item.environment),
    ],
    searched: (item) => [item.name, item.route, item.environment, item.status, languageTitle(item.language)],
    tool: button("New function", () => openNewFunction(session, environments), { kind: "primary", symbol: "plus" }),
  });
  return {
    element: element("div", { class: "stack" }, metricsCard(session, signal), view.element),
    update(inventory) {
      ({ environments } = inventory);
      view.update(inventory);
    },
  };
}

function openNewEnvironment() {
  const name = nameInput("name");
  const image = input("image", { required: true, placeholder: "ghcr.io/fission/python-env" });
  const builder = input("builder", { placeholder: "None" });
  const poolSize = input("poolsize", { type: "number", min: "0", value: "3", required: true });
  openDialog({
    title: "New environment",
    fields: [
      fieldRow(field("Name", name), field("Pool size", poolSize)),
      field("Runtime image", image),
      field("Builder image", builder, "Needed to compile code or install its dependencies"),
    ],
    action: "Create",
    async submit() {
      const body = { name: name.value, image: image.value, builder: builder.value, poolsize: poolSize.valueAsNumber };
      await call("POST", "environments", { body });
      toast(`Created ${name.value}`);
    },
  });
}

/** @returns {View} */
export function environmentsView() {
  return listView({
    title: "Environments",
    items: (inventory) => inventory.environments,
    headings: ["Name", "Image", "Builder", "Pool size", ""],
    row: (item) => [
      title(item.name),
      mono(item.image),
      mono(item.builder),
      String(item.poolsize ?? 0),
      deleteButton("environments", item.name, "Its pool of pods stops. An environment that is in use is kept."),
    ],
    searched: (item) => [item.name, item.image],
    tool: button("New environment", openNewEnvironment, { kind: "primary", symbol: "plus" }),
  });
}

/** @returns {View} */
export function packagesView() {
  return listView({
    title: "Packages",
    items: (inventory) => inventory.packages,
    headings: ["Name", "Status", "Environment", "Holds", "Created", ""],
    row: (item) => [
      title(item.name),
      badge(item.status),
      mono(item.environment),
      item.built ? "Source" : "Ready code",
      item.created && moment(item.created),
      deleteButton("packages", item.name, "No function can roll back to its code any more. A package that is in use is kept."),
    ],
    searched: (item) => [item.name, item.environment, item.status],
  });
}

/** @returns {View} */
export function routesView() {
  return listView({
    title: "Routes",
    items: (inventory) => inventory.httptriggers,
    headings: ["Name", "Route", "Function"],
    row: (item) => [title(item.name), routeWithCopy(item), functionLink(item.function)],
    searched: (item) => [item.name, item.route, item.function],
  });
}
