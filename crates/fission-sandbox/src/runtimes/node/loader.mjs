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
 * The module of an archive whose entry point names none, without its extension.
 * @param {string} folder
 * @returns {string}
 */
function defaultModule(folder) {
  const names = fs.readdirSync(folder).filter((name) => EXTENSIONS.includes(path.extname(name)));
  let main;
  try {
    main = JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8")).main;
  } catch {
    // The image goes on without it.
  }
  const preferred = [main, "index.js", "index.mjs", "index.cjs", "main.js"];
  return path.parse(preferred.find((name) => names.includes(name)) ?? names[0] ?? "index").name;
}

/**
 * @param {string} folder
  * @param {string} name
 * @returns {string}
 */
function moduleIn(folder, name) {
  const found = EXTENSIONS.map((extension) => path.join(folder, name + extension)).find((file) => fs.existsSync(file));
  if (!found) {
    throw new Error(`Cannot find module '${name}' in the archive`);
  }
  return found;
}

/**
 * @param {string} code A file or a folder.
 * @param {string | undefined} entryPoint Absent on an environment of version 1.
 * @returns {Promise<Function>}
 */
export async function loadFunction(code, entryPoint) {
  const [file = "", name] = (entryPoint ?? "").split(".");
  const isArchive = entryPoint !== undefined && fs.statSync(code).isDirectory();
  const module = await import(pathToFileURL(isArchive ? moduleIn(code, file || defaultModule(code)) : withExtension(code)).href);
  const found = name ? (module[name] ?? module.default?.[name]) : module.default;
  if (typeof found !== "function") {
    throw new TypeError(`the export '${name ?? "default"}' is not a function`);
  }
  return found;
}
