// Time, queue and watch triggers: their table, and the forms that add one.

import { call } from "./api.js";
import { button, field, fieldRow, input, parsePairs, select, textArea } from "./controls.js";
import { deleteButton, openDialog } from "./dialogs.js";
import { card, functionLink, moment, mono, table } from "./display.js";
import { debounced, drawnOnChange, element, fill, prose } from "./dom.js";
import { toast } from "./feedback.js";

/** @import { Child } from "./dom.js" */
/** @typedef {{title: string, kind: keyof Inventory, fields: Child[], settings: () => object}} TriggerForm */
/** @typedef {Trigger & {kind: keyof Inventory, cause: string, detail: string, next?: string}} Row */

const QUEUES = ["kafka", "rabbitmq", "redis", "nats-jetstream", "stan", "aws-sqs-queue", "aws-kinesis-stream", "gcp-pubsub"];
const PREVIEW_DELAY_MILLISECONDS = 200;

/** @returns {TriggerForm} */
function scheduleForm() {
  const cron = input("cron", { required: true, value: "0 9 * * *", class: "mono" });
  const preview = element("div", { class: "preview", "aria-live": "polite" });
  async function showRuns() {
    const asked = cron.value;
    const content = await call("GET", `cron?expression=${encodeURIComponent(asked)}`).then(
      (/** @type {{next_runs: string[]}} */ { next_runs: runs }) => [
        element("h3", {}, runs.length > 0 ? "Next runs, in your time zone" : "It never runs"),
        element("ol", {}, ...runs.map((run) => element("li", {}, moment(run)))),
      ],
      (error) => [element("p", { class: "sentence bad" }, ...prose(error.message))],
    );
    if (asked === cron.value) fill(preview, ...content);
  }
  cron.addEventListener("input", debounced(PREVIEW_DELAY_MILLISECONDS, showRuns));
  showRuns();
  const hint = "Minute, hour, day, month and weekday in UTC, or such as @every 5m";
  const fields = [field("Cron expression", cron, hint), preview];
  return { title: "Schedule", kind: "timetriggers", fields, settings: () => ({ cron: cron.value }) };
}

/** @returns {TriggerForm} */
function queueForm() {
  const [type, topic] = [select("type", QUEUES), input("topic", { required: true })];
  const [replies, secret] = [input("response_topic", { placeholder: "None" }), input("secret", { placeholder: "None" })];
  const metadata = textArea("metadata", "bootstrapServers=kafka:9092");
  return {
    title: "Queue trigger",
    kind: "mqtriggers",
    fields: [
      fieldRow(field("Queue", type), field("Topic", topic)),
      fieldRow(field("Response topic", replies), field("Secret", secret)),
      field("Scaler settings", metadata, "One name=value on each line"),
    ],
    settings: () => ({
      type: type.value,
      topic: topic.value,
      response_topic: replies.value,
      secret: secret.value,
      metadata: parsePairs(metadata.value, "="),
    }),
  };
}

/** @returns {TriggerForm} */
function watchForm() {
  const type = select("type", ["pod", "service", "job", "replicationcontroller"]);
  const fields = [field("Objects to watch", type, "In this namespace")];
  return { title: "Watch trigger", kind: "watchtriggers", fields, settings: () => ({ type: type.value }) };
}

/**
 * @param {TriggerForm} form
 * @param {string[]} functions
 */
function openTrigger({ title, kind, fields, settings }, functions) {
  const target = select("function", functions);
  target.required = true;
  openDialog({
    title,
    fields: [functions.length !== 1 && field("Function", target), ...fields],
    action: "Create",
    async submit() {
      await call("POST", kind, { body: { function: target.value, ...settings() } });
      toast(`${title} created for ${target.value}`);
    },
  });
}

/** @param {string} name */
export function openSchedule(name) {
  openTrigger(scheduleForm(), [name]);
}

/**
 * @param {Inventory} inventory
 * @returns {Row[]}
 */
export function triggersOf({ timetriggers, mqtriggers, watchtriggers }) {
  /** @type {(trigger: Trigger, kind: keyof Inventory, cause: string, detail: string, next?: string) => Row} */
  const row = (trigger, kind, cause, detail, next) => ({ ...trigger, kind, cause, detail, next });
  return [
    ...timetriggers.map((item) => row(item, "timetriggers", "Schedule", item.cron, item.next_runs[0])),
    ...mqtriggers.map((item) => row(item, "mqtriggers", "Queue", `${item.type} ${item.topic}`)),
    ...watchtriggers.map((item) => row(item, "watchtriggers", "Watch", item.type)),
  ];
}

/**
 * @param {string} [only] The one function whose triggers are shown.
 * @returns {View}
 */
export function triggersView(only) {
  /** @type {string[]} */
  let functions = [];
  const body = element("div");
  /** @param {Row} row */
  const cells = (row) => [
    element("span", { class: "name" }, row.name),
    row.cause,
    mono(row.detail),
    functionLink(row.function),
    row.next ? moment(row.next) : mono(null),
    deleteButton(row.kind, row.name, "The function stays, and this trigger no longer calls it."),
  ];
  const draw = drawnOnChange(body, (/** @type {Row[]} */ rows) => [
    table(["Name", "Kind", "Fires on", "Function", "Next run", ""], rows.map(cells), "No triggers yet."),
  ]);
  const tools = Object.entries({ schedule: scheduleForm, queue: queueForm, watch: watchForm }).map(([noun, form]) =>
    button(`Add ${noun}`, () => openTrigger(form(), only ? [only] : functions), { symbol: "plus" }),
  );
  return {
    element: only ? element("div", {}, body, element("div", { class: "actions padded" }, ...tools)) : card("Triggers", tools, body),
    update(inventory) {
      functions = inventory.functions.map(({ name }) => name);
      draw(triggersOf(inventory).filter((row) => !only || row.function === only));
    },
  };
}
