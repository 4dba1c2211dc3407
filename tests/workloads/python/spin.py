"""spin.py SECONDS: <module> > outer > inner. It imports nothing that is not built in."""
import sys
import time


def inner():
    total = 0
    for number in range(20000):
        total += number * number


def outer(seconds):
    while time.process_time() < seconds:
        inner()


outer(float(sys.argv[1]))
