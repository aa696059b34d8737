// Finds a function as Fission's Node.js environment does.

import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import vm from "node:vm";

const EXTENSIONS = [".js", ".mjs", ".cjs"];

/**
 * Gives a lone file the extension that its syntax calls for, which older Node cannot detect.
 * @param {string} file
 * @returns {string}
 */
function withExtension(file) {
  let extension = ".cjs";
  try {
    const source = fs.readFileSync(file, "utf8").replace(/^\uFEFF?#!.*/, "");
    vm.compileFunction(source, ["exports", "require", "module", "__filename", "__dirname"]);
  } catch {
    extension = ".mjs";
  }
  fs.copyFileSync(file, file + extension);
  return file + extension;
}

/**
 * The module of an archive whose entry point names none.
 * @param {string} folder
 * @returns {string | undefined}
 */
function defaultModule(folder) {
  const names = fs.readdirSync(folder).filter((name) => EXTENSIONS.includes(path.extname(name)));
  const manifest = path.join(folder, "package.json");
  const main = fs.existsSync(manifest) ? JSON.parse(fs.readFileSync(manifest, "utf8")).main : undefined;
  const preferred = [main, "index.js", "index.mjs", "index.cjs", "main.js"];
  return preferred.find((name) => names.includes(name)) ?? names[0];
}

/**
 * @param {string} folder
 * @param {string} name The entry point's first part.
 * @returns {string}
 */
function moduleIn(folder, name) {
  const candidates = name ? EXTENSIONS.map((extension) => name + extension) : [defaultModule(folder)];
  const found = candidates.find((file) => file && fs.existsSync(path.join(folder, file)));
  if (!found) {
    throw new Error(`Cannot find module '${name || "index"}' in the archive`);
  }
  return path.join(folder, found);
}

/**
 * @param {string} code A file or a folder.
 * @param {string | undefined} entryPoint Absent on an environment of version 1.
 * @returns {Promise<Function>}
 */
export async function loadFunction(code, entryPoint) {
  const [file = "", name] = (entryPoint ?? "").split(".");
  const isArchive = entryPoint !== undefined && fs.statSync(code).isDirectory();
  const module = await import(pathToFileURL(isArchive ? moduleIn(code, file) : withExtension(code)).href);
  const found = name ? (module[name] ?? module.default?.[name]) : module.default;
  if (typeof found !== "function") {
    throw new TypeError(`the export '${name ?? "default"}' is not a function`);
  }
  return found;
}
