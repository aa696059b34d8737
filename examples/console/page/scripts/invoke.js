import { call, functionPath } from "./api.js";
import { button, field, fieldRow, form, input, options, parsePairs, select, textArea } from "./controls.js";
import { badge, card } from "./display.js";
import { element, fill } from "./dom.js";

/** @param {Reply} reply */
function drawReply({ status, latency_ms: latency, response_raw: body, header_list: headers, truncated }) {
  const lines = headers.map(([name, value]) => `${name}: ${value}`);
  return [
    element(
      "div",
      { class: "reply-head" },
      badge(String(status), status < 400 ? "good" : "bad"),
      element("span", { class: "muted" }, `${latency} ms`),
      truncated && badge("cut short", "busy"),
    ),
    element("pre", { class: "output", tabindex: "0", "aria-label": "Response body" }, body),
    element("details", {}, element("summary", {}, "Response headers"), element("pre", {}, lines.join("\n"))),
  ];
}

/** @param {string} text */
function isJson(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

/** @param {string} name */
export function invokePanel(name) {
  const method = select("method", []);
  const path = input("path", { class: "mono" });
  const headers = textArea("headers", "Content-Type: application/json");
  const body = textArea("body", "");
  const reply = element("div", { class: "reply", role: "region", "aria-label": "Response", "aria-live": "polite" });
  fill(reply, element("p", { class: "empty" }, "The response appears here."));

  async function submit() {
    const request = { method: method.value, path: path.value, headers: parsePairs(headers.value, ":"), body: body.value };
    const hasType = Object.keys(request.headers).some((header) => header.toLowerCase() === "content-type");
    if (!hasType && isJson(body.value)) request.headers["Content-Type"] = "application/json";
    reply.replaceChildren();
    fill(reply, ...drawReply(await call("POST", functionPath(name, "invoke"), { body: request })));
  }

  /** @param {FunctionDetail} detail */
  function showRoutes({ route, routes }) {
    const [methods, chosen] = [[...new Set(routes.flatMap((each) => each.methods))], method.value];
    fill(method, ...options(methods.length > 0 ? methods : ["GET", "POST", "PUT", "DELETE"]));
    if ([...method.options].some(({ value }) => value === chosen)) method.value = chosen;
    path.placeholder = route ?? "/";
  }

  const target = fieldRow(field("Method", method), field("Path", path));
  target.classList.add("target");
  const send = button("Invoke", "submit", { kind: "primary", symbol: "play" });
  const request = form([target, field("Headers", headers), field("Body", body)], [send], submit);
  request.classList.add("padded");
  return { element: card("Request", [], request, reply), showRoutes };
}
