// A JSON function, for load tests: totals the order that is posted, or else a sample one.

/** @typedef {{ name: string, cents: number, quantity: number }} Item */

/** @type {Item[]} */
const SAMPLE = Array.from({ length: 50 }, (_, index) => ({
  name: `item-${index}`,
  cents: 100 + index,
  quantity: 1 + (index % 3),
}));

/**
 * @param {{ request: { body?: { items?: Item[] } } }} context
 * @returns {Promise<{ status: number, headers: Record<string, string>, body: string }>}
 */
export default async function order({ request }) {
  const items = request.body?.items ?? SAMPLE;
  const total = items.reduce((sum, item) => sum + item.cents * item.quantity, 0);
  return {
    status: 200,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ items, total }),
  };
}
