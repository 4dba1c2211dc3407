"""A trace with every kind of event. tests/fixtures/trace has it as the first release wrote it."""
import math
import struct

from support.trace_writer import EXITED, IO, MS, NO_CPU, PREEMPTED, Pointer, Total, Trace
from support.trace_writer import arguments, text

SERVER, DISK, CLIENT = (10, 10), (10, 11), (20, 20)
PROBES = [
    ("uspan:serve (arg:0/name(id), arg:ret)", "serve {id}", ""),
    ("usdt:app:begin ~~ usdt:app:end", "job {{{id}}}", "jobs"),
    ("u:parse (arg:*)", "parse", ""),
]
ODD_ARGUMENTS = {
    "low": -(2**63),
    "high": 2**64 - 1,
    "at": Pointer(0xFFFF800000001000),
    "gone": None,
    "text": b'caf\xc3\xa9 \xff"\\\n\x1b[2J\xc2\x9b',
}


def add_requests(trace):
    """Request 2 is the slow one: it runs for 11 ms, is blocked for 200 and is runnable for 9."""
    trace.span(SERVER, 10 * MS, 12 * MS, depth=5, id=1)
    trace.stack("sample", 11 * MS, SERVER, "main;serve;parse", MS)
    trace.span(SERVER, 100 * MS, None, depth=5, id=2)
    trace.stack("sample", 102 * MS, SERVER, "main;serve+inlined;compute", MS)
    trace.sleep(SERVER, 105 * MS, 305 * MS, 309 * MS, waker=DISK, reason=IO)
    trace.stack(
        "wait", 250 * MS - 1, SERVER, "main;serve;read", 145 * MS - 1, duration=145 * MS - 1
    )
    trace.stack("wait", 305 * MS, SERVER, "main;serve;read", 55 * MS + 1, duration=55 * MS + 1)
    trace.add("counters", 310 * MS, SERVER, duration=MS, data=struct.pack("<dd", 5e6, math.nan))
    trace.add("switch_out", 310 * MS, SERVER, detail=PREEMPTED)
    trace.add("switch_in", 315 * MS, SERVER)
    trace.add("span_end", 320 * MS, SERVER, duration=5, data=arguments(ret=-5, id=9))
    trace.span(SERVER, 400 * MS, 403 * MS, depth=5, id=3)
    trace.stack(
        "probe", 401 * MS, SERVER, "main;parse", 1, detail=2, data=arguments(**ODD_ARGUMENTS)
    )
    trace.span(SERVER, 410 * MS, 430 * MS, probe=1, id=4)
    trace.span(DISK, 420 * MS, 445 * MS, probe=1, id=5)


def add_gpu_work(trace):
    """One launch of three kernels that come late. One is stamped before it, and two overlap."""
    place = struct.pack("<QII", trace.events[0].time + 50 * MS, 0, 7)
    trace.add("gpu_launch", 50 * MS, CLIENT, NO_CPU, link=77)
    for name, begin in ("early", 49), ("left", 60), ("right", 61):
        shared = {"cpu": NO_CPU, "duration": 4 * MS, "link": 77, "data": place, "late": 1}
        trace.stack("gpu_work", begin * MS, CLIENT, f"main;[gpu:launch];{name}", 4 * MS, **shared)


def make_sample_trace():
    trace = Trace(PROBES, ["cycles", "ipc"], {"build": "42"})
    for cpu, (thread, name) in enumerate([(SERVER, "server"), (DISK, "disk")]):
        trace.name(0, thread, name, "server")
        trace.add("switch_in", MS, thread, cpu)

    trace.name(2 * MS, CLIENT, "server")
    trace.add("fork", 2 * MS, CLIENT, link=10 << 32 | 10)
    trace.add("switch_in", 3 * MS, CLIENT, 2)
    trace.name(4 * MS, CLIENT, "client")
    trace.add("exec", 4 * MS, CLIENT, 2, link=20, data=text("/bin/client"))
    trace.stack("sample", 150 * MS, CLIENT, "main;spin", MS, cpu=2)
    trace.add("exit", 200 * MS, CLIENT, 2, value=3 << 8)
    trace.add("switch_out", 201 * MS, CLIENT, 2, detail=EXITED)

    add_requests(trace)
    add_gpu_work(trace)
    trace.add("soft_interrupt", 20 * MS, DISK, 1, duration=2 * MS, data=text("NET_RX"))
    trace.add("hard_interrupt", 21 * MS, DISK, 1, duration=1000, data=text("eth0"))
    trace.add("queued_work", 30 * MS, cpu=3, duration=MS, data=text("flush"))
    trace.add("lost", 460 * MS, cpu=1, duration=5 * MS, value=17, data=text("ring full"))
    trace.amount(1, Total("cpu", "[lost: ring full]", 0, 0, "", "[lost: ring full]"), 10 * MS)
    return trace
