/** @returns {Promise<{status: number, body: string}>} */
module.exports = async () => ({ status: 200, body: "Hello from Node.js\n" });
