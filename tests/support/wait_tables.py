"""Reads the text table of waits, and writes profiles of waits for it."""
import os
import re
from collections import namedtuple

from support.synthetic import Place, Writer, field

SECOND = 10**9
IDLE = "waiting for work"

Line = namedtuple("Line", "share text")


class WaitTable:
    def __init__(self, printed):
        self.printed = printed
        waits, _, functions = printed.partition("\n\n")
        self.lines = [
            Line(float(share), text)
            for share, text in re.findall(r"(?m)^ *([\d.]+)% +[\d.]+ \w+  (.*)$", waits)
        ]
        self.texts = [line.text for line in self.lines]
        self.headings = [line for line in self.lines if not line.text.startswith(" ")]
        # By name, in the table's order: the shares of self and total.
        self.functions = {
            name: (float(own), float(total))
            for own, total, name in re.findall(
                r"(?m)^ *([\d.]+)% +([\d.]+)% +[\d.]+ \w+ +\d+  \S+ +(.*)$", functions
            )
        }

    def rows_under(self, heading):
        """The rows of the first group whose heading begins so."""
        first = next(i for i, text in enumerate(self.texts) if text.startswith(heading)) + 1
        rest = self.texts[first:] + [""]
        count = next(i for i, text in enumerate(rest) if not text.startswith(" "))
        return [text.strip() for text in rest[:count]]

    def __repr__(self):
        return self.printed


def frames(mapping, file, names):
    return [Place(name, mapping, file) for name in names.split()]


def kernel(names):
    return frames("[kernel.kallsyms]", "", names)


def libc(names):
    return frames("/usr/lib/libc.so.6", "", names)


def native(names, file="shop.c"):
    return frames("/srv/shop", file, names)


def java(names):
    return frames("[java]", "Some.java", names)


def python(names, file="/srv/shop.py"):
    """A relative file is in the standard library."""
    return frames("[python]", os.path.join("/usr/lib/python3.11", file), names)


def marker(name):
    return [Place(name, "[smolder]")]


SWITCH = kernel("entry_SYSCALL_64_after_hwframe do_syscall_64 futex_wait schedule __schedule")
PREEMPTION = kernel("asm_sysvec_apic_timer_interrupt irqentry_exit task_work_run schedule")
JAVA_POOL = java("java.lang.Thread.run java.util.concurrent.ThreadPoolExecutor.runWorker")
JAVA_TAKE = java("java.util.concurrent.LinkedBlockingQueue.take jdk.internal.misc.Unsafe.park")
JAVA_IDLE = JAVA_POOL + java("java.util.concurrent.ThreadPoolExecutor.getTask") + JAVA_TAKE


class Waits(Writer):
    def __init__(self, kind="offcpu"):
        super().__init__([f"{kind}/nanoseconds"])

    def lasting(self, seconds):
        self.parts += [field(9, SECOND), field(10, seconds * SECOND)]
        return self

    def wait(self, stack, seconds, cause, **labels):
        """A label that is None is left out."""
        labels = {"service": "shop", "state": "sleep", "cause": cause, **labels}
        labels = {key: value for key, value in labels.items() if value is not None}
        return self.add(stack, int(seconds * SECOND), **labels)


def java_service(kind="offcpu"):
    """A pool that is idle for 70 s, contends for 20 s, sleeps for 6 s and is preempted for 4 s."""
    job = JAVA_POOL + java("com.shop.Cart.checkOut com.shop.Cache.refresh")
    waits = Waits(kind)
    for thread in "pool-1-thread-1", "pool-1-thread-2":
        waits.wait(JAVA_IDLE + SWITCH, 35, "lock", thread=thread)
        waits.wait(job + libc("pthread_cond_wait") + SWITCH, 10, "lock", thread=thread)
        waits.wait(job + java("java.lang.Thread.sleep") + SWITCH, 3, "timer", thread=thread)
        waits.wait(job + PREEMPTION, 2, "preempted", thread=thread, state="runnable", by="backup")
    return waits
