"""The smallest Python function: Fission calls `main` and sends what it returns."""

import platform


def main() -> str:
    return f"Hello from Python {platform.python_version()} on Fission!\n"
