// Serves one function as Fission's Node.js environment does, with the common part of Express.
// Usage: server.mjs CODE [ENTRY_POINT]. An environment of version 1 passes no entry point.

import { Buffer } from "node:buffer";
import console from "node:console";
import http from "node:http";
import process from "node:process";
import querystring from "node:querystring";
import { buffer } from "node:stream/consumers";

import { loadFunction } from "./loader.mjs";

const BODY_LIMIT = 1024 * 1024;

class Request extends http.IncomingMessage {
  /** @type {unknown} */
  body;
  params = {};

  get path() {
    return this.url?.split("?")[0];
  }

  get originalUrl() {
    return this.url;
  }

  get query() {
    return { ...querystring.parse(this.url?.replace(/^[^?]*\??/, "") ?? "") };
  }

  /** @param {string} name */
  get(name) {
    return this.headers[name.toLowerCase()];
  }

  /** @param {string} name */
  header(name) {
    return this.get(name);
  }
}

class Response extends http.ServerResponse {
  /** @param {unknown} code */
  status(code) {
    if (typeof code !== "number") {
      throw new TypeError(`Invalid status code: ${JSON.stringify(code)}. Status code must be an integer.`);
    }
    this.statusCode = code;
    return this;
  }

  /**
   * @param {string | Record<string, string>} name
   * @param {string} [value]
   */
  set(name, value = "") {
    for (const [key, text] of Object.entries(typeof name === "string" ? { [name]: value } : name)) {
      this.setHeader(key, text);
    }
    return this;
  }

  /** @param {unknown} value */
  json(value) {
    return this.finishWith("application/json; charset=utf-8", JSON.stringify(value));
  }

  /** @param {unknown} body */
  send(body) {
    if (body === undefined || body === null) {
      return this.end();
    }
    if (typeof body === "string") {
      return this.finishWith("text/html; charset=utf-8", body);
    }
    return Buffer.isBuffer(body) ? this.finishWith("application/octet-stream", body) : this.json(body);
  }

  /**
   * @param {string} contentType
   * @param {string | Buffer} body
   */
  finishWith(contentType, body) {
    if (!this.hasHeader("content-type")) {
      this.setHeader("content-type", contentType);
    }
    return this.end(body);
  }
}

/**
 * @param {Buffer} bytes
 * @param {string} contentType
 * @returns {unknown}
 */
function parseBody(bytes, contentType) {
  if (bytes.length === 0) {
    return undefined;
  }
  if (contentType.startsWith("application/json")) {
    return JSON.parse(bytes.toString());
  }
  if (contentType.startsWith("application/x-www-form-urlencoded")) {
    return { ...querystring.parse(bytes.toString()) };
  }
  if (contentType.startsWith("text/")) {
    return bytes.toString();
  }
  return contentType.startsWith("application/octet-stream") ? bytes : undefined;
}

/**
 * @param {Function} handler
 * @param {Request} request
 * @param {Response} response
 */
async function invoke(handler, request, response) {
  /** @type {(status: unknown, body?: unknown, headers?: Record<string, string>) => void} */
  const callback = (status, body, headers) => {
    // As in the image, a reply without a status is never sent.
    if (status && !response.headersSent) {
      response.status(status).set(headers ?? {}).send(body);
    }
  };
  try {
    if (handler.length > 1) {
      await handler({ request, response }, callback);
    } else {
      const { status, body, headers } = await handler({ request, response });
      callback(status, body, headers);
    }
  } catch (error) {
    if (!response.headersSent) {
      console.error("Function error:", error);
      callback(500, "Internal server error");
    }
  }
}

/**
 * @param {Function} handler
 * @param {Request} request
 * @param {Response} response
 */
async function serve(handler, request, response) {
  try {
    const bytes = await buffer(request);
    if (bytes.length > BODY_LIMIT) {
      response.status(413).send("Payload Too Large");
      return;
    }
    request.body = parseBody(bytes, request.headers["content-type"] ?? "");
  } catch {
    response.status(400).send("Bad Request");
    return;
  }
  await invoke(handler, request, response);
}

const [code = "", entryPoint] = process.argv.slice(2);
const handler = await loadFunction(code, entryPoint).catch((error) => {
  console.error(error);
  console.error(`user code load error: ${error}`);
  process.exit(1);
});
const server = http.createServer({ keepAliveTimeout: 0 }, (request, response) => {
  void serve(handler, Object.setPrototypeOf(request, Request.prototype), Object.setPrototypeOf(response, Response.prototype));
});
server.listen({ host: "127.0.0.1", port: 0, backlog: 1024 }, () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  process.stdout.write(`fission-sandbox-port=${port}\n`);
});
