// Signs in, with the token in the address or one that the user enters.

import { call, hasToken, setToken } from "./api.js";
import { button, field, form, input } from "./controls.js";
import { element, fill } from "./dom.js";
import { describeError } from "./feedback.js";
import { readInventory } from "./inventory.js";
import { brand, startShell } from "./shell.js";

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
  const session = await call("GET", "session");
  startShell(root, session, await readInventory());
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
if (hasToken()) enter().catch(askForToken);
else askForToken();
