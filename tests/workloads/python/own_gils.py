"""Runs two subinterpreters that each have a GIL, a thread that hogs it, and one that wants it."""
import sys
import threading
import time

SCRIPT = """
import threading, time

def serve_NAME():
    while True:
        time.sleep(0.001)

def wait_for_an_ordinary_lock():
    threading.Event().wait()

def compute_NAME():
    while True:
        sum(number * number for number in range(100000))

threading.Thread(target=serve_NAME).start()
threading.Thread(target=wait_for_an_ordinary_lock).start()
compute_NAME()
"""

if sys.version_info >= (3, 14):
    from concurrent.interpreters import Interpreter, create

    run = Interpreter.exec
elif sys.version_info >= (3, 13):
    from _interpreters import create, run_string as run
else:
    from _xxsubinterpreters import create, run_string as run

for name in "left", "right":
    threading.Thread(target=run, args=(create(), SCRIPT.replace("NAME", name))).start()
time.sleep(0.3)
print("ready", flush=True)
