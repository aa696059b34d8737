"""The shop's items, for every Python function."""

import json
from pathlib import Path
from typing import TypedDict


class Item(TypedDict):
    name: str
    cents: int
    stock: int


def load() -> list[Item]:
    items: list[Item] = json.loads(Path(__file__).with_suffix(".json").read_text())
    return items
