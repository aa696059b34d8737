// Says whether the page is current, and asks for a token when its own stops being valid.

import { call, setToken } from "./api.js";
import { button, field, input } from "./controls.js";
import { openDialog } from "./dialogs.js";
import { badge } from "./display.js";
import { element, fill } from "./dom.js";

/** @param {Session} session */
function askForNewToken(session) {
  const token = input("token", { type: "password", required: true, autocomplete: "current-password" });
  openDialog({
    title: "Sign in again",
    fields: [field("Token", token, "The console no longer takes your token. Your edits are kept.")],
    action: "Sign in",
    async submit() {
      /** @type {Session} */
      const { namespace } = await call("GET", "session", { token: token.value.trim() });
      if (namespace !== session.namespace) throw new Error(`this token is for ${namespace}: sign out to use it`);
      setToken(token.value.trim());
    },
  });
}

/**
 * @param {Session} session
 * @param {() => void} onRecovery
 */
export function connectionState(session, onRecovery) {
  const light = element("span", { role: "status" }, badge("connecting", "busy"));
  const banner = element("div", { class: "outlet" });
  /** @type {string | null | undefined} */
  let shown;

  /** @param {import("./api.js").ApiError | null} fault */
  function show(fault) {
    const before = shown;
    shown = fault && fault.message;
    if (shown === before) return;
    const isSignedOut = fault?.status === 401;
    fill(light, fault ? badge(isSignedOut ? "signed out" : "offline", "bad") : badge("live", "good"));
    const remedy = isSignedOut
      ? element("div", { class: "actions" }, button("Enter a token", () => askForNewToken(session)))
      : element("p", {}, "What you see may be out of date. The page recovers by itself.");
    fill(banner, fault && element("div", { class: "notice error", role: "alert" }, element("p", { class: "sentence" }, shown), remedy));
    if (isSignedOut) askForNewToken(session);
    if (!fault && before) onRecovery();
  }
  return { light, banner, show };
}
