"""Usage: gil.py HOG. Clients want the GIL often, while one thread takes it in one of two ways."""
import ctypes
import sys
import threading
import time

# A PyDLL keeps the GIL during a call, and a CDLL releases it.
KEEPING = ctypes.PyDLL(None)
RELEASING = ctypes.CDLL(None)


def compute():
    sum(number * number for number in range(100000))


def sleep_with_the_lock():
    KEEPING.usleep(200000)
    time.sleep(0.001)


def work_without_the_lock():
    memory = ctypes.create_string_buffer(32 << 20)
    while True:
        RELEASING.memset(memory, 1, len(memory))
        time.sleep(0.01)


def serve():
    while True:
        time.sleep(0.001)


def wait_for_an_ordinary_lock():
    threading.Event().wait()


for target in serve, serve, serve, work_without_the_lock, wait_for_an_ordinary_lock:
    threading.Thread(target=target, daemon=True).start()
time.sleep(0.05)
print("ready", flush=True)
hog = {"compute": compute, "sleep_with_the_lock": sleep_with_the_lock}[sys.argv[1]]
while True:
    hog()
