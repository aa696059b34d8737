/**
 * Answers with what it was sent.
 * @param {{request: {method: string, query: object, body: unknown}}} context
 */
module.exports = async function ({ request }) {
  const { method, query, body } = request;
  return { status: 200, body: { method, query, body } };
};
