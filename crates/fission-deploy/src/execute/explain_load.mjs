// Stands in for the server of Fission's Node.js image, to log why a function does not load.
import { existsSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

createServer(async (request, response) => {
  const { filepath, functionName } = /** @type {Record<string, string>} */ (await json(request));
  const stem = filepath + "/" + ((functionName ?? "").split(".")[0] || "index");
  const files = statSync(filepath).isFile() ? [filepath] : [".js", ".cjs", ".mjs"].map((end) => stem + end);
  const file = files.find(existsSync);
  try {
    if (file) await import(file);
  } catch (error) {
    console.error(error);
    response.statusCode = 500;
  }
  response.end();
}).listen(8888);
