"""Greets whoever the query names: try the path ?name=Ada."""

import os

from flask import request


def main() -> dict[str, str]:
    name = request.args.get("name", "world")
    greeting = os.environ.get("GREETING", "Hello")
    print(f"greeting {name}", flush=True)
    return {"message": f"{greeting}, {name}!"}
