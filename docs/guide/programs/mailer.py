"""A worker that writes 50 newsletters a second. Its argument, 1 or 2, picks the release."""
import copy
import sys
import time

RELEASE = int(sys.argv[1])
CATALOGUE = {f"item {number}": {"price": number, "stock": 3} for number in range(1000)}


def load_catalogue() -> dict[str, dict[str, int]]:
    return copy.deepcopy(CATALOGUE) if RELEASE >= 2 else CATALOGUE


def render(catalogue: dict[str, dict[str, int]]) -> str:
    lines = []
    for name, item in catalogue.items():
        for tax in 1.0, 1.07, 1.19, 1.2:
            lines.append(f"{name:>12}: {item['price'] * tax:8.2f}")
    return "\n".join(lines)


def write_newsletter() -> None:
    render(load_catalogue())


while True:
    write_newsletter()
    time.sleep(0.02 - time.monotonic() % 0.02)
