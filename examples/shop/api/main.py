"""Lists the items, signed with the shop's key."""

import hashlib
import hmac
import os

import humanize
from lib import catalog


def main() -> dict[str, object]:
    items = [
        f"{item['name']}: {humanize.intcomma(item['stock'])}" for item in catalog.load()
    ]
    key = os.environ["API_KEY"].encode()
    signature = hmac.new(key, "\n".join(items).encode(), hashlib.sha256).hexdigest()
    return {"mode": os.environ["MODE"], "items": items, "signature": signature}
