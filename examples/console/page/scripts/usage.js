// Calls, time and cost for a period, and their download.

import { call, send } from "./api.js";
import { button, field, fieldRow, form, input } from "./controls.js";
import { card, moment, table } from "./display.js";
import { element, fill, prose } from "./dom.js";
import { attempt } from "./feedback.js";

/** @param {number | null} value */
const figure = (value) => value?.toLocaleString(undefined, { maximumFractionDigits: 3 }) ?? "unknown";

/** @param {Date} date */
const dayOf = (date) => date.toISOString().slice(0, 10);

/** @param {UsageReport} report */
function drawReport({ rows, tenants, currency, gaps, notes }) {
  const money = (/** @type {string | null} */ amount) => (currency ? [amount ? `${amount} ${currency}` : "unknown"] : []);
  const figures = (/** @type {UsageRow} */ row) => [row.calls, row.errors, row.seconds, row.gb_seconds].map(figure);
  const headings = ["Calls", "Errors", "Seconds", "GB-seconds", ...(currency ? ["Cost"] : [])];
  const byFunction = rows.map((row) => [row.function, row.namespace, ...figures(row), ...money(row.cost)]);
  const totals = tenants.map((row) => [row.namespace, ...figures(row), ...money(row.amount)]);
  const remarks = [
    ...gaps.map(({ from, to }) => element("p", {}, "Calls may be missing from ", moment(from), " to ", moment(to), ".")),
    ...notes.map(({ message }) => element("p", {}, ...prose(message))),
    !currency && element("p", {}, ...prose("Costs appear when the console is started with `--prices FILE`.")),
  ].filter(Boolean);
  return [
    card("By function", [], table(["Function", "Namespace", ...headings], byFunction, "No calls in this period.")),
    totals.length > 0 && card("Totals", [], table(["Namespace", ...headings], totals, "")),
    remarks.length > 0 && element("div", { class: "notice" }, ...remarks),
  ];
}

/**
 * @param {Session} session
 * @returns {View}
 */
export function usageView(session) {
  if (session.metrics !== "prometheus") {
    const remedy = prose("Usage comes from Prometheus. Start the console with `--prometheus URL`.");
    return { element: card("Usage", [], element("p", { class: "empty" }, ...remedy)) };
  }
  const today = dayOf(new Date());
  const first = input("from", { type: "date", required: true, value: `${today.slice(0, 8)}01` });
  const last = input("to", { type: "date", required: true, value: today });
  const [result, outlet] = [element("div", { class: "stack" }), element("div", { class: "outlet" })];

  /** @param {string} format */
  function address(format) {
    const end = new Date(last.value);
    end.setUTCDate(end.getUTCDate() + 1);
    return `usage?${new URLSearchParams({ from: first.value, to: dayOf(end), format })}`;
  }

  async function show() {
    fill(result);
    fill(result, ...drawReport(await call("GET", address("json"))));
  }

  /**
   * @param {string} title
   * @param {string} format
   */
  function downloadButton(title, format) {
    async function download() {
      const file = URL.createObjectURL(await (await send("GET", address(format), {})).blob());
      element("a", { href: file, download: `usage-${first.value}-${last.value}.${format}` }).click();
      window.setTimeout(() => URL.revokeObjectURL(file), 60_000);
    }
    const control = button(title, () => period.reportValidity() && attempt(control, outlet, download));
    return control;
  }

  const showButton = button("Show", "submit", { kind: "primary" });
  const buttons = [downloadButton("Download CSV", "csv"), downloadButton("Download Excel", "xlsx"), showButton];
  const period = form([fieldRow(field("First day", first, "Days are in UTC"), field("Last day", last)), outlet], buttons, show);
  period.classList.add("padded");
  period.addEventListener("submit", () => fill(outlet));
  attempt(showButton, outlet, show);
  return { element: element("div", { class: "stack" }, card("Usage", [], period), result) };
}
