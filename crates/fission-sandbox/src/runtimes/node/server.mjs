// Serves one function as Fission's Node.js environment does.
// Usage: server.mjs CODE [ENTRY_POINT]. An environment of version 1 passes no entry point.

import console from "node:console";
import http from "node:http";
import process from "node:process";
import querystring from "node:querystring";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";

import { extend } from "./express.mjs";
import { loadFunction } from "./loader.mjs";
import { mount } from "./pod_files.mjs";

/** @typedef {ReturnType<typeof extend>} Context */

const IMAGE_VERSION = 22;

/** @type {Record<string, (bytes: import("node:buffer").Buffer) => unknown>} */
const PARSERS = {
  "application/json": (bytes) => {
    const value = JSON.parse(bytes.toString() || "{}");
    if (typeof value !== "object" || value === null) {
      throw new SyntaxError("a JSON body must be an object or an array");
    }
    return value;
  },
  "application/x-www-form-urlencoded": (bytes) => ({ ...querystring.parse(bytes.toString()) }),
  "application/octet-stream": (bytes) => bytes,
  "text/*": (bytes) => bytes.toString(),
};

/** In bytes. The variable is written as in "5mb". */
function bodyLimit() {
  const text = process.env.BODY_PARSER_LIMIT || "1mb";
  const power = ["kb", "mb", "gb"].indexOf(text.slice(-2).toLowerCase()) + 1;
  return parseFloat(text) * 1024 ** power;
}

/**
 * Logs an error, and the reason if the image may not have had it.
 * @param {string} label
 * @param {unknown} error
 */
function report(label, error) {
  const isOlder = parseInt(process.versions.node) < IMAGE_VERSION;
  const remark = isOlder ? ` (the sandbox runs your Node.js ${process.version}; Fission's image has ${IMAGE_VERSION})` : "";
  console.error(error);
  console.error(`${label}: ${error}${remark}`);
}

/**
 * @param {Function} handler
 * @param {Context} context
 */
async function invoke(handler, context) {
  const { response } = context;
  /** @type {(status: unknown, body?: unknown, headers?: Record<string, unknown>) => void} */
  const callback = (status, body, headers) => {
    // As in the image, a reply without a status is never sent.
    if (status && !response.headersSent) {
      response.set(headers ?? {}).status(status);
      if (body instanceof Readable) {
        body.pipe(response);
      } else {
        response.send(body);
      }
    }
  };
  try {
    if (handler.length > 1) {
      // The image does not await this, so a rejection leaves the caller waiting.
      handler(context, callback);
    } else {
      const { status, body, headers } = await (handler.length === 0 ? handler() : handler(context));
      callback(status, body, headers);
    }
  } catch (error) {
    if (!response.headersSent) {
      report("Function error", error);
      callback(500, "Internal server error");
    }
  }
}

/**
 * A body of a type that has no parser stays in the stream, for the function to read.
 * @param {Function} handler
 * @param {Context} context
 */
async function serve(handler, context) {
  const { request, response } = context;
  const [, parse] = Object.entries(PARSERS).find(([type]) => request.is(type)) ?? [];
  if (parse) {
    try {
      const bytes = await buffer(request);
      if (bytes.length > bodyLimit()) {
        response.sendStatus(413);
        return;
      }
      request.body = parse(bytes);
    } catch {
      response.sendStatus(400);
      return;
    }
  }
  await invoke(handler, context);
}

// As in the image, a stray exception or rejection does not end the server.
process.on("uncaughtException", (error) => report("Caught exception", error));

process.env.HOME = process.env.USERPROFILE = process.env.FISSION_SANDBOX_HOME;
if (process.env.FISSION_SANDBOX_ROOT) {
  mount(process.env.FISSION_SANDBOX_ROOT);
}

const [code = "", entryPoint] = process.argv.slice(2);
const handler = await loadFunction(code, entryPoint).catch((error) => {
  if (entryPoint === undefined && /MODULE_NOT_FOUND/.test(error?.code)) {
    error.message += " (on version 1 Fission's image lends its own packages, such as express; the sandbox has none)";
  }
  report("user code load error", error);
  process.exit(1);
});
const server = http.createServer({ keepAliveTimeout: 0 }, (request, response) => {
  void serve(handler, extend(request, response));
});
server.listen({ host: "127.0.0.1", port: 0, backlog: 1024 }, () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  process.stdout.write(`fission-sandbox-port=${port}\n`);
});
