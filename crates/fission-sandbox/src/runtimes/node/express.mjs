// The part of Express 5 that ordinary functions use.

import { Buffer } from "node:buffer";
import http from "node:http";
import querystring from "node:querystring";

/** @type {Record<string, string | undefined>} */
const SHORT_TYPES = {
  html: "text/html",
  json: "application/json",
  text: "text/plain",
  txt: "text/plain",
  urlencoded: "application/x-www-form-urlencoded",
};

/**
 * @param {string} name
 * @returns {never}
 */
function lacks(name) {
  throw new Error(`the sandbox's stand-in for Express has no ${name}; Fission's image does`);
}

/** @param {string} type A media type, or a short name for one. */
function fullType(type) {
  return type.includes("/") ? type : (SHORT_TYPES[type] ?? lacks(`type '${type}'`));
}

export class Request extends http.IncomingMessage {
  /** @type {unknown} */
  body;

  get path() {
    return this.url?.split("?")[0];
  }

  get query() {
    return querystring.parse(this.url?.replace(/^[^?]*\??/, "") ?? "");
  }

  get hostname() {
    return this.headers.host?.replace(/:\d+$/, "");
  }

  /** @param {string} name */
  get(name) {
    return this.headers[name.toLowerCase()];
  }

  /** @param {string} name */
  header(name) {
    return this.get(name);
  }

  /** @param {(string | string[])[]} types */
  is(...types) {
    if (this.headers["content-length"] === undefined) {
      return null;
    }
    const actual = this.headers["content-type"]?.split(";")[0]?.trim().toLowerCase() ?? "";
    const found = types.flat().find((type) => [actual, actual.replace(/\/.*/, "/*")].includes(fullType(type)));
    return found?.endsWith("*") ? actual : (found ?? false);
  }
}

export class Response extends http.ServerResponse {
  /** @param {unknown} code */
  status(code) {
    if (typeof code !== "number" || !Number.isInteger(code) || code < 100 || code > 999) {
      throw new TypeError(`Invalid status code: ${JSON.stringify(code)}. Status code must be an integer from 100 to 999.`);
    }
    this.statusCode = code;
    return this;
  }

  /** @param {string} name */
  get(name) {
    return this.getHeader(name);
  }

  /**
   * @param {string | Record<string, unknown>} name
   * @param {unknown} [value]
   */
  set(name, value) {
    for (const [key, given] of Object.entries(typeof name === "string" ? { [name]: value } : name)) {
      if (key.toLowerCase() === "content-type") {
        this.type(String(given));
      } else {
        this.setHeader(key, Array.isArray(given) ? given.map(String) : String(given));
      }
    }
    return this;
  }

  /**
   * @param {string | Record<string, unknown>} name
   * @param {unknown} [value]
   */
  header(name, value) {
    return this.set(name, value);
  }

  /** @param {string} type */
  type(type) {
    const full = fullType(type);
    return this.setHeader("content-type", /^(text\/[^;]*|application\/json)$/.test(full) ? `${full}; charset=utf-8` : full);
  }

  /** @param {number} code */
  sendStatus(code) {
    return this.status(code).type("text").send(http.STATUS_CODES[code] ?? String(code));
  }

  /** @param {[string] | [number, string]} parts */
  redirect(...parts) {
    const [code, location] = parts.length === 1 ? [302, parts[0]] : parts;
    this.set("location", location).sendStatus(code);
  }

  /** @param {unknown} value */
  json(value) {
    return this.finishWith("json", JSON.stringify(value));
  }

  /** @param {unknown} body */
  send(body) {
    if (body === undefined || body === null) {
      return this.end();
    }
    if (ArrayBuffer.isView(body)) {
      return this.finishWith("application/octet-stream", Buffer.from(body.buffer, body.byteOffset, body.byteLength));
    }
    return typeof body === "string" ? this.finishWith("html", body) : this.json(body);
  }

  /**
   * @param {string} defaultType
   * @param {string | Buffer} body
   */
  finishWith(defaultType, body) {
    if (!this.hasHeader("content-type") && this.statusCode !== 204) {
      this.type(defaultType);
    }
    return this.end(body);
  }
}

for (const name of ["accepts", "acceptsCharsets", "acceptsEncodings", "acceptsLanguages", "range"]) {
  Object.assign(Request.prototype, { [name]: () => lacks(`request.${name}`) });
}
for (const name of "append attachment clearCookie cookie download format jsonp links location sendFile vary".split(" ")) {
  Object.assign(Response.prototype, { [name]: () => lacks(`response.${name}`) });
}

/**
 * Turns Node's request and response into Express's.
 * @param {http.IncomingMessage} request
 * @param {http.ServerResponse} response
 * @returns {{request: Request, response: Response}}
 */
export function extend(request, response) {
  const { url: originalUrl, socket } = request;
  Object.assign(request, { res: response, params: {}, originalUrl, protocol: "http", secure: false, ip: socket.remoteAddress });
  Object.assign(response, { locals: {} });
  return { request: Object.setPrototypeOf(request, Request.prototype), response: Object.setPrototypeOf(response, Response.prototype) };
}
