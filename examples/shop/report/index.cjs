// Logs the value of the stock, once a day.

const { readFileSync } = require("node:fs");
const { join } = require("node:path");

/** @type {{cents: number, stock: number}[]} */
const items = JSON.parse(readFileSync(join(__dirname, "lib/catalog.json"), "utf8"));

module.exports = async function () {
  const cents = items.reduce((sum, item) => sum + item.cents * item.stock, 0);
  console.log(`the stock is worth ${(cents / 100).toFixed(2)}`);
  return { status: 200, body: { cents } };
};
