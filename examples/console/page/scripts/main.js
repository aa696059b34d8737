// Signs in, with the token in the address or one that the user enters.

import { ApiError, call, hasToken, setToken } from "./api.js";
import { button, field, form, input } from "./controls.js";
import { element, fill, pause } from "./dom.js";
import { describeError } from "./feedback.js";
import { brand, startShell } from "./shell.js";

const RETRY_MILLISECONDS = 2000;
const SESSION_TIMEOUT_MILLISECONDS = 8000;

const root = document.getElementById("app") ?? document.body;

/** Moves a token out of the address, so that it stays out of bookmarks and shared links. */
function takeTokenFromAddress() {
  const token = /[#?&]token=([^&#]+)/.exec(location.search + location.hash)?.[1];
  if (!token) return false;
  setToken(new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token") ?? "");
  history.replaceState(null, "", location.pathname);
  return true;
}

async function enter() {
  /** @type {Session} */
  const session = await call("GET", "session", { signal: AbortSignal.timeout(SESSION_TIMEOUT_MILLISECONDS) });
  startShell(root, session);
}

/** Only a refused token leads to the form. Any other failure passes, and is tried again. */
async function resume() {
  for (; ; await pause(RETRY_MILLISECONDS)) {
    try {
      return await enter();
    } catch (error) {
      if (!(error instanceof ApiError) || error.status === 401) return askForToken(error);
      fill(root, element("main", { class: "sign-in stack" }, element("h1", {}, brand()), describeError(error), "Trying again…"));
    }
  }
}

/** @param {unknown} [failure] */
function askForToken(failure) {
  const token = input("token", { type: "password", required: true, autocomplete: "current-password" });
  const notice = element("div", { class: "outlet" }, failure !== undefined && describeError(failure));
  const fields = [field("Token", token, "The console prints it when it starts, or your operator gives you one."), notice];
  const signIn = form(fields, [button("Sign in", "submit", { kind: "primary" })], () => {
    notice.replaceChildren();
    setToken(token.value.trim());
    return enter();
  });
  fill(root, element("main", { class: "sign-in stack" }, element("h1", {}, brand()), element("div", { class: "card padded" }, signIn)));
  token.focus();
}

takeTokenFromAddress();
window.addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());
if (hasToken()) resume();
else askForToken();
