// Addresses are relative, so that the page works under any path.

const TOKEN_KEY = "fission-console-token";

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{error?: string, diagnostics?: Diagnostic[], log?: string}} body
   */
  constructor(status, body) {
    super(body.error ?? `the console answered ${status}`);
    this.status = status;
    this.diagnostics = body.diagnostics ?? [];
    this.log = body.log ?? "";
  }
}

/** @param {string} token Empty to forget it. */
export function setToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token);
}

export function hasToken() {
  return Boolean(sessionStorage.getItem(TOKEN_KEY));
}

/**
 * @param {string} name
 * @param {string} [part]
 */
export function functionPath(name, part) {
  return `functions/${encodeURIComponent(name)}${part ? `/${part}` : ""}`;
}

/** @returns {never} */
function unreachable() {
  throw new ApiError(0, { error: "the console cannot be reached" });
}

/** @typedef {{body?: object, version?: string, token?: string, signal?: AbortSignal}} RequestOptions */

/**
 * @param {string} method
 * @param {string} path
 * @param {RequestOptions} options
 */
export async function send(method, path, { body, version, token, signal }) {
  const headers = new Headers({ Authorization: `Bearer ${token ?? sessionStorage.getItem(TOKEN_KEY)}` });
  if (version) headers.set("If-Match", `"${version}"`);
  const isJson = body && !(body instanceof FormData);
  if (isJson) headers.set("Content-Type", "application/json");
  const payload = body instanceof FormData ? body : body && JSON.stringify(body);
  const response = await fetch(`api/${path}`, { method, headers, body: payload, signal }).catch(unreachable);
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => ({})));
  return response;
}

/**
 * @template Result
 * @param {string} method
 * @param {string} path
 * @param {RequestOptions} [options]
 * @returns {Promise<Result>}
 */
export async function call(method, path, options = {}) {
  return (await send(method, path, options)).json().catch(unreachable);
}

/**
 * Reads server-sent events until they end. `EventSource` cannot send the token.
 * @template Item
 * @param {string} path
 * @param {RequestOptions} options With a body, the request is a POST.
 * @param {(items: Item[]) => void} receive
 */
export async function follow(path, options, receive) {
  const { body } = await send(options.body ? "POST" : "GET", path, options);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader?.read().catch(unreachable);
  let unfinished = "";
  for (let piece = await read(); piece && !piece.done; piece = await read()) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop() ?? "";
    const items = lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
    const failure = items.find((item) => item.error);
    receive(items.filter((item) => !item.error));
    if (failure) throw new ApiError(502, failure);
  }
}
