def greet(language: str) -> str:
    return f"Hello from {language}\n"
