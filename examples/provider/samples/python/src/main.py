from greeting import greet


def main() -> str:
    return greet("Python")
