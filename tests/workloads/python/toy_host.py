"""toy_host.py LIBRARY WORK: Python calls Toy, which calls Python to spin, block or fork."""
import ctypes
import os
import sys
import time


def spin():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass


def block():
    print("ready", flush=True)
    time.sleep(60)


def fork():
    for _ in range(25):
        if os.fork() == 0:
            os._exit(0)
        os.wait()
        time.sleep(0.01)


def host():
    ctypes.CDLL(sys.argv[1]).toy_run(ctypes.CFUNCTYPE(None)(globals()[sys.argv[2]]))


host()
