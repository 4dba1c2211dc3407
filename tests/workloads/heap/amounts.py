"""Holds known amounts in each of CPython's kinds of memory, and prints them as JSON."""
import json
import mmap
import sys
import threading

kept = []


def hold_small():
    items = [None] * 100000
    for index in range(len(items)):
        items[index] = b"x" * (200 + index % 2)
    return items


def hold_large():
    items = [None] * 10000
    for index in range(len(items)):
        items[index] = b"x" * (2000 + index % 2)
    return items


def hold_zeroed():
    items = [None] * 60000
    for index in range(len(items)):
        items[index] = bytes(300 + index % 2 * 400)
    return items


def hold_resized():
    items = [None] * 20000
    for index in range(len(items)):
        item = items[index] = bytearray(b"x" * 400)
        item += b"y" * 600
        if index % 2:
            del item[300:]
    return items


def churn():
    for index in range(100000):
        b"x" * (200 + index % 2)


def hold_mapped():
    return mmap.mmap(-1, 20 << 20)


def measure(function):
    items = function()
    kept.append(items)
    sizes[function.__name__] = sys.getsizeof(items) + sum(map(sys.getsizeof, items))


sizes = {"hold_mapped": 20 << 20}
thread = threading.Thread(target=measure, args=(hold_small,))
thread.start()
thread.join()
for each in hold_large, hold_zeroed, hold_resized:
    measure(each)
churn()
kept.append(hold_mapped())
print(json.dumps(sizes))
