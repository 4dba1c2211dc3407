"""Asks malloc for known amounts, from two functions."""
import time


def large():
    return bytearray(1_000_000 - 1)


def small():
    return bytearray(10_000 - 1)


# An interpreter's frames are known from its first sample on.
time.sleep(0.5)
for _ in range(200):
    large()
    small()
