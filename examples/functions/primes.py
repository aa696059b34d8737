"""A CPU-bound function, for load tests: counts primes by trial division."""

from math import isqrt

LIMIT = 5_000


def is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, isqrt(number) + 1))


def main() -> str:
    count = sum(is_prime(number) for number in range(2, LIMIT))
    return f"{count} primes below {LIMIT}\n"
