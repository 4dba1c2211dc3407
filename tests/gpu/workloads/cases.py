"""Launches work of known length from Python. Usage: cases.py FOLDER_OF_THE_DOUBLE CASE..."""
import asyncio
import ctypes
import sys
import threading
import time

framework = ctypes.CDLL(sys.argv[1] + "/libframework.so")
matmul = framework.framework_matmul


def attention():
    matmul(1001)  # line: first
    matmul(30)  # line: second


def feed_forward():
    matmul(50007)


def two_callers():
    for _ in range(500):
        attention()
        feed_forward()


def through_native_code():
    sorted([1, 2, 3], key=lambda _: matmul(13))


def short_lived_functions():
    """Each is freed before the next is made, which then has its addresses."""
    for number in range(10, 60):
        names = {"matmul": matmul}
        exec(f"def made_{number}(): matmul({number})", names)
        for _ in range(3):
            names[f"made_{number}"]()
        names.clear()


def coroutines():
    async def inner(duration):
        await asyncio.sleep(0)
        matmul(duration)

    async def long_task():
        for _ in range(50):
            await inner(300)

    async def short_task():
        for _ in range(50):
            await inner(1)

    async def both():
        await asyncio.gather(long_task(), short_task())

    asyncio.run(both())


def backward(action):
    action[0](*action[1:])


def step(duration):
    backward((framework.framework_run_backward, duration))


def one_waiter():
    idle = threading.Event()
    threading.Thread(target=idle.wait).start()
    step(100)  # line: first step
    step(20000)  # line: second step
    idle.set()


def two_waiters():
    lock = threading.Lock()
    lock.acquire()
    other = threading.Thread(target=backward, args=((lock.acquire,),))
    other.start()
    while getattr(sys._current_frames().get(other.ident), "f_code", None) is not backward.__code__:
        time.sleep(0.01)
    time.sleep(0.05)
    step(3)
    lock.release()
    other.join()


def no_waiter():
    framework.framework_run_backward(4000000)


def hook():
    matmul(500000)


def hooked():
    backward((framework.framework_run_hook, ctypes.CFUNCTYPE(None)(hook)))


def among_busy_threads():
    """Threads begin, end and free their frames while the waiter is being sought."""

    def recurse(depth):
        return depth and recurse(depth - 1)

    def churn():
        while not done.is_set():
            thread = threading.Thread(target=recurse, args=(400,))
            thread.start()
            thread.join()

    done = threading.Event()
    threading.Thread(target=churn).start()
    for _ in range(300):
        step(1)
    done.set()


def read_batch():
    time.sleep(0.03)


def decode_batch():
    end = time.perf_counter() + 0.012
    while time.perf_counter() < end:
        pass


def load_batch():
    read_batch()
    decode_batch()


def train_step():
    for _ in range(10):
        matmul(1000000)
    framework.cuCtxSynchronize()


def training():
    """The device works for 10 ms, and then waits 42 ms for the loader."""
    for _ in range(25):
        train_step()
        load_batch()
    train_step()


def pause_here():
    print("ready", flush=True)
    sys.stdin.readline()


for case in sys.argv[2:]:
    globals()[case]()
framework.cuCtxSynchronize()
