"""mixed.py SECONDS: many kinds of Python call. A line that makes one says whom it may call."""
import sys
import time

ROUNDS = range(3000)


def burn():
    for _ in ROUNDS: pass  # noqa: E701 hot


def raiser():
    burn()  # calls burn
    raise ValueError


def catcher():
    try:
        raiser()  # calls raiser
    except ValueError:
        burn()  # calls burn
    finally:
        burn()  # calls burn


def numbers():
    for number in range(2):
        burn()  # calls burn
        yield number


def delegate():
    yield from numbers()  # calls numbers


def consumer():
    for _ in delegate():  # calls delegate
        burn()  # calls burn
    sum(numbers())  # calls numbers


class Resource:
    def __init__(self):
        burn()  # calls burn

    def __enter__(self):
        burn()  # calls burn

    def __exit__(self, *details):
        burn()  # calls burn

    @property
    def größe(self):
        burn()  # calls burn

    def 重さ(self, item):
        burn()  # calls burn
        return item


def user():
    resource = Resource()  # calls Resource.__init__
    with resource: pass  # noqa: E701 calls Resource.__enter__ Resource.__exit__
    resource.größe  # calls Resource.größe
    sorted(range(2), key=resource.重さ)  # calls Resource.重さ


def closure():
    def inner():
        burn()  # calls burn

    inner()  # calls closure.<locals>.inner


def main():
    print("ready", flush=True)
    sys.stdin.readline()
    end = time.process_time() + float(sys.argv[1])
    while time.process_time() < end:
        catcher()  # calls catcher
        consumer()  # calls consumer
        user()  # calls user
        closure()  # calls closure


main()  # calls main
