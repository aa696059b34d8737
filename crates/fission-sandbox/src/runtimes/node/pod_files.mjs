// Makes /secrets and /configs lead to the pod's own folder, since a process cannot mount them.

import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const READERS = ["access", "createReadStream", "exists", "lstat", "open", "opendir", "readdir", "readFile", "stat"];

/**
 * Redirects the functions that open, list and inspect files.
 * @param {string} root
 */
export function mount(root) {
  for (const module of [fs, fs.promises]) {
    for (const name of READERS.flatMap((name) => [name, `${name}Sync`])) {
      const original = Reflect.get(module, name);
      if (typeof original === "function") {
        const redirected = new Proxy(original, {
          apply: (target, self, [path, ...rest]) =>
            target.call(self, typeof path === "string" && /^\/(secrets|configs)(\/|$)/.test(path) ? root + path : path, ...rest),
        });
        Reflect.set(module, name, redirected);
      }
    }
  }
  syncBuiltinESMExports();
}
