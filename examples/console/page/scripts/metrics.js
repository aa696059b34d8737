// Calls, errors and latency, as small charts.

import { call } from "./api.js";
import { select } from "./controls.js";
import { card } from "./display.js";
import { element, fill, pause } from "./dom.js";
import { describeError } from "./feedback.js";

const REFRESH_MILLISECONDS = { router: 4000, prometheus: 15_000 };
const TIMEOUT_MILLISECONDS = 30_000;

/** @type {[minutes: string, title: string][]} */
const PERIODS = [
  ["15", "Last 15 minutes"],
  ["60", "Last hour"],
  ["1440", "Last day"],
  ["10080", "Last week"],
];

/** @typedef {{title: string, of: (calls: Calls) => number, unit?: string}} Measure */

/** @type {Measure[]} */
const MEASURES = [
  { title: "Calls", of: ({ calls }) => calls },
  { title: "Errors", of: ({ errors }) => errors },
  { title: "Latency", of: ({ calls, seconds }) => (calls ? (1000 * seconds) / calls : 0), unit: " ms" },
];

/**
 * @param {Measure} measure
 * @param {Point[]} points
 */
function chart({ title, of, unit = "" }, points) {
  const known = points.flatMap(({ calls }) => calls ?? []);
  const sum = (/** @type {keyof Calls} */ key) => known.reduce((total, calls) => total + calls[key], 0);
  const total = { calls: sum("calls"), errors: sum("errors"), seconds: sum("seconds") };
  const highest = Math.max(0, ...known.map(of));
  const text = (/** @type {number} */ value) => `${Math.round(value).toLocaleString()}${unit}`;
  const bars = points.map(({ time, calls }) => {
    const value = calls && of(calls);
    const hint = `${new Date(time).toLocaleString()}: ${value === null ? "no data" : text(value)}`;
    const bar = element("span", { title: hint, class: value === null ? "unknown" : value === 0 && "zero" });
    if (value) bar.style.height = `${(100 * value) / highest}%`;
    return bar;
  });
  const hasFigure = unit ? total.calls > 0 : known.length > 0;
  return element(
    "figure",
    { class: `chart ${title.toLowerCase()}` },
    element("figcaption", {}, element("span", {}, title), element("strong", {}, hasFigure ? text(of(total)) : "–")),
    element("div", { class: "bars", role: "img", "aria-label": `${title} over time, at most ${text(highest)}` }, ...bars),
  );
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 * @param {string} [name] One function, in place of all.
 */
export function metricsCard({ metrics: source }, signal, name = "") {
  const period = select("minutes", source === "router" ? PERIODS.slice(0, 2) : PERIODS);
  period.ariaLabel = "Period of the metrics";
  const body = element("div", { class: "charts padded" }, ...MEASURES.map((measure) => chart(measure, [])));

  async function draw() {
    const minutes = period.value;
    const options = { signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MILLISECONDS)]) };
    const content = await call("GET", `metrics?${new URLSearchParams({ minutes, function: name })}`, options).then(
      (/** @type {{points: Point[]}} */ { points }) => MEASURES.map((measure) => chart(measure, points)),
      (error) => [describeError(error)],
    );
    if (minutes === period.value) fill(body, ...content);
  }

  async function keepCurrent() {
    for (; !signal.aborted; await pause(REFRESH_MILLISECONDS[source])) {
      if (!document.hidden) await draw();
    }
  }

  period.addEventListener("change", draw);
  keepCurrent();
  const origin = source === "router" ? "From the router, since the console started" : "From Prometheus";
  return card("Metrics", [element("small", {}, origin), period], body);
}
