"""For each line of input, holds or frees that many blocks of 64 MiB, and then answers."""
import sys

SIZE = 64 << 20
blocks = []


def hold():
    blocks.append(bytes(SIZE))


def churn():
    bytes(SIZE)


for line in sys.stdin:
    churn()
    for _ in range(int(line)):
        hold()
    for _ in range(-int(line)):
        blocks.pop()
    print(len(blocks), flush=True)
