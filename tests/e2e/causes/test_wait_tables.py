"""The table of waits, from profiles whose contents are known."""
import random
import re
from xml.etree import ElementTree

import pytest

from support.programs import run
from support.synthetic import Place
from support.wait_tables import (
    IDLE,
    JAVA_IDLE,
    JAVA_POOL,
    JAVA_TAKE,
    PREEMPTION,
    SWITCH,
    Waits,
    WaitTable,
    frames,
    java,
    java_service,
    kernel,
    libc,
    marker,
    native,
    python,
)

THREAD = python("Thread._bootstrap Thread.run", "threading.py")
EVENT_LOOP = python("BaseEventLoop._run_once", "asyncio/base_events.py") + python(
    "EpollSelector.select", "selectors.py"
)
HANDLER = THREAD + python("BaseHTTPRequestHandler.handle", "http/server.py") + python("Shop.do_GET")
QUEUE = python("Queue.get", "queue.py") + python("Condition.wait", "threading.py")
EXECUTOR = THREAD + python("_worker", "concurrent/futures/thread.py")
PTHREAD = libc("clone3 start_thread")
JVM = "/usr/lib/jvm/lib/server/libjvm.so"
GO_SERVER = native("runtime.goexit net/http.(*conn).serve", "server.go")
GO_PARK = native("runtime.gopark", "proc.go")
NODE = "/usr/bin/node"


@pytest.fixture
def top(prefix, scratch):
    def print_table(waits, *options):
        path = waits.save(scratch / "waits.pprof")
        return WaitTable(run(prefix / "bin/flamegraph", "top", path, *options, check=True).stdout)

    return print_table


def test_causes_come_by_size_and_idle_threads_last(top):
    table = top(java_service())

    assert table.lines == [
        (20, "lock"),
        (20, "  com.shop.Cache.refresh < com.shop.Cart.checkOut  (pool-1-thread-*)"),
        (6, "timer"),
        (6, "  Thread.sleep < Cache.refresh < Cart.checkOut  (pool-1-thread-*)"),
        (4, "preempted by backup (100% of preempted)"),
        (4, "  com.shop.Cache.refresh < com.shop.Cart.checkOut  (pool-1-thread-*)"),
        (70, f"{IDLE}: pool-1-thread-*"),
    ]


def test_the_table_of_functions_blames_the_programs_own_code(top):
    functions = top(java_service()).functions

    assert list(functions.items())[:2] == [
        ("com.shop.Cache.refresh", (30, 30)),
        (f"[{IDLE}]", (70, 70)),
    ]
    assert functions["futex_wait"] == (0, 26) and functions["java.lang.Thread.sleep"] == (0, 6)
    assert not {"schedule", "__schedule", "irqentry_exit", "task_work_run"} & set(functions)


def test_a_difference_of_waits_blames_the_programs_own_code(prefix, scratch):
    base = Waits().wait(JAVA_IDLE + SWITCH, 70, "lock").save(scratch / "base.pprof")
    new = java_service().save(scratch / "new.pprof")
    printed = run(prefix / "bin/flamegraph", "diff", base, new, check=True).stdout

    rows = [line for line in printed.splitlines() if not line.startswith("#")]
    assert rows[1].endswith("  com.shop.Cache.refresh") and "schedule" not in printed


def test_a_profile_without_causes_is_grouped_by_state(top):
    waits = Waits("wall").wait(JAVA_IDLE + SWITCH, 7, None)
    waits.wait(native("main save") + libc("fsync") + SWITCH, 2, None, state="io")
    waits.wait(native("main add") + libc("memcpy"), 1, None, state="running")

    assert top(waits).texts[:4] == ["io", "  fsync < save < main", "running", "  add < main"]
    assert top(waits).lines[4] == (70, f"{IDLE}: ThreadPoolExecutor.getTask")


IDLE_STACKS = {
    "java pool": JAVA_IDLE,
    "jvm thread": PTHREAD + frames(JVM, "", "VMThread::run") + libc("pthread_cond_wait"),
    "python pool": EXECUTOR + libc("sem_wait"),
    "own python pool": THREAD + python("worker") + QUEUE,
    "own c pool": PTHREAD + native("worker") + libc("pthread_cond_wait"),
    "event loop": python("<module> main") + EVENT_LOOP,
    "accept": native("main serve") + libc("accept"),
    "join": native("_start main") + libc("__pthread_clockjoin_ex"),
    "keep-alive": GO_SERVER + native("bufio.(*Reader).Peek", "bufio.go") + GO_PARK,
    "node": frames(NODE, "", "node::Start uv_run uv__io_poll") + libc("epoll_pwait"),
    "postgres": native("main PostgresMain pq_getbyte secure_read WaitEventSetWait"),
}

REAL_STACKS = {
    "java queue in a job": JAVA_POOL + java("com.shop.Db.borrow") + JAVA_TAKE,
    "job in the jdk": JAVA_POOL + java("java.util.concurrent.FutureTask.get") + JAVA_TAKE[1:],
    "monitor": java("com.shop.Db.lock") + frames(JVM, "", "ObjectMonitor::enter"),
    "queue in a request": HANDLER + QUEUE,
    "event loop in a request": HANDLER + python("run", "asyncio/runners.py") + EVENT_LOOP,
    "accept in a request": HANDLER + python("socket.accept", "socket.py"),
    "join in a request": HANDLER + python("Thread.join", "threading.py"),
    "sleep in a python job": EXECUTOR + python("_WorkItem.run", "concurrent/futures/thread.py"),
    "queue in a worker's job": THREAD + python("worker borrow") + QUEUE,
    "sleep in a worker": PTHREAD + native("worker") + libc("nanosleep"),
    "mutex in a worker": PTHREAD + native("worker") + libc("pthread_mutex_lock"),
    "full queue": PTHREAD + native("producer") + libc("pthread_cond_wait"),
    "data loader": python("<module> train") + QUEUE,
    "own _worker": THREAD + python("_worker") + libc("read"),
    "finalizer": native("runtime.runfinq", "mfinal.go") + native("main.flush", "main.go") + GO_PARK,
    "go handler": GO_SERVER + native("main.get", "main.go") + native("bufio.(*Reader).Peek", "b.go"),
    "execSync": frames(NODE, "", "node::SyncProcessRunner::Run uv__io_poll") + libc("epoll_pwait"),
    "row lock": native("main PostgresMain ProcSleep WaitLatch WaitEventSetWait"),
    "signal handler": native("main PostmasterMain") + libc("select") + native("vacuum WaitLatch"),
    "truncated": marker("[truncated: no unwind info]") + python("worker") + QUEUE,
}


@pytest.mark.parametrize("name", [*IDLE_STACKS, *REAL_STACKS])
def test_only_waiting_for_work_is_idle(top, name):
    table = top(Waits().wait({**IDLE_STACKS, **REAL_STACKS}[name] + SWITCH, 1, "lock", thread="t"))
    assert table.texts[0] == (f"{IDLE}: t" if name in IDLE_STACKS else "lock"), table


@pytest.mark.parametrize("cause", ["gil", "gc", "disk", "page fault", "throttled", "preempted"])
def test_a_thread_that_has_work_but_cannot_go_on_is_not_idle(top, cause):
    assert top(Waits().wait(JAVA_IDLE + SWITCH, 1, cause)).texts[0] == cause


def test_an_idle_event_loop_points_to_await(top):
    assert "type await" in top(Waits().wait(IDLE_STACKS["event loop"], 1, "poll")).printed
    assert "type await" not in top(java_service()).printed


PACKAGE = "/venv/lib/python3.11/site-packages/requests/api.py"
GEM = "/var/lib/gems/3.1.0/gems/pg-1.4/lib/pg.rb"


@pytest.mark.parametrize(
    "stack, place",
    [
        (
            HANDLER + python("quote") + python("get send", PACKAGE) + python("recv", "socket.py"),
            "get < quote < Shop.do_GET",
        ),
        (
            python("<module>", "/venv/bin/tool") + python("get", PACKAGE) + python("recv", "ssl.py"),
            "recv < get < <module>",
        ),
        (
            frames("[ruby]", "/srv/cart.rb", "Cart#total")
            + frames("[ruby]", GEM, "PG#exec PG#wait")
            + frames("[ruby]", "", "IO#wait_readable"),
            "PG#exec < Cart#total",
        ),
        (
            frames("[javascript]", "/srv/app.js", "load")
            + frames("[javascript]", "node:fs", "readFileSync readSync"),
            "readFileSync < load",
        ),
        (
            GO_SERVER
            + native("shop/ledger.Update", "ledger.go")
            + native("sync.(*Mutex).Lock internal/sync.(*Mutex).lockSlow", "mutex.go")
            + GO_PARK,
            "sync.(*Mutex).Lock < shop/ledger.Update",
        ),
        (native("main save shop+0x1234") + libc("fsync"), "fsync < save < main"),
        (kernel("kthread jbd2_commit"), "futex_wait < jbd2_commit < kthread"),
    ],
)
def test_a_place_is_the_innermost_of_the_programs_own_code(top, stack, place):
    assert top(Waits().wait(stack + SWITCH, 1, "network")).rows_under("network") == [place]


@pytest.mark.parametrize(
    "threads, pools",
    [
        (["pool-1-thread-7", "pool-1-thread-8", "pool-1-thread-1"], ["pool-1-thread-*"]),
        (["pool-9-thread-7", "pool-10-thread-"], ["pool-*-thread-*"]),
        (["Thread-2 (worke", "Thread-12 (work", "Thread-112 (wor"], ["Thread-* (worke"]),
        (["Thread-1 (read)", "Thread-2 (real)", "Thread-333 (rea"], None),
        (["GC Thread#0", "GC Thread#13", "G1 Service"], ["GC Thread#*", "G1 Service"]),
        (["io1", "io2-flush", "io"], None),
    ],
)
def test_threads_that_differ_only_in_numbers_are_one_pool(top, threads, pools):
    waits = Waits()
    for thread in threads:
        waits.wait(native("work"), 1, "lock", thread=thread)

    rows = top(waits).rows_under("lock")
    assert sorted(rows) == sorted(f"work  ({pool})" for pool in pools or threads)


def test_waits_for_the_gil_are_summed_by_holder(top):
    waits = Waits("wakeup")
    held = marker("[held by]") + marker("[thread indexer]") + THREAD
    for number in range(30):
        waiter = HANDLER + python(f"step{number}") + SWITCH
        inner = python("rebuild.<locals>.<genexpr>") if number % 2 else libc("malloc")
        waits.wait(waiter + held + python("rebuild") + inner, 3, "gil")
    for number in range(10):
        waits.wait(HANDLER + held + python(f"rare{number}"), 1, "gil")

    table = top(waits)
    assert table.headings == [
        (90, "gil, held by rebuild (90% of gil)"),
        (10, "gil, held by others (10% of gil)"),
    ]
    assert table.lines[5] == (78, "  and 26 more places")
    assert next(iter(table.functions.items())) == ("rebuild", (45, 90))


def test_small_groups_share_a_line(top):
    waits = Waits().wait(native("pay"), 99, "lock").wait(native("save"), 0.6, "disk")
    table = top(waits.wait(native("save"), 0.4, "gc"))
    assert table.headings == [(99, "lock"), (1, "smaller groups: disk, gc")]


def test_a_waker_is_never_the_scheduler(top):
    waiter = native("main pay") + libc("read") + SWITCH + marker("[woken by]")
    wake = kernel("hrtimer_wakeup try_to_wake_up")
    waits = Waits("wakeup").wait(waiter + marker("[interrupt]") + wake, 3, "timer")
    waits.wait(waiter + marker("[thread bank]") + native("reply") + libc("write") + wake, 1, "pipe")

    table = top(waits)
    assert [line.text for line in table.headings] == [
        "timer, woken by [interrupt] (100% of timer)",
        "pipe, woken by reply (100% of pipe)",
    ]
    assert next(iter(table.functions)) == "pay" and "try_to_wake_up" not in table.printed


@pytest.mark.parametrize("seed", range(5))
def test_the_headings_add_up_and_every_line_fits(top, seed):
    chance = random.Random(seed)

    def word():
        return "".join(chance.choices("ab19.:<(/é\x1b", k=chance.choice([1, 15, 300])))

    waits = Waits()
    services = [word() for _ in range(1 + seed)]
    for _ in range(200):
        own = [Place(word(), "/srv/shop") for _ in range(chance.randrange(4))]
        stack = chance.choice([JAVA_IDLE, own + libc("read"), own + PREEMPTION, PREEMPTION])
        cause, by = chance.choice([("lock", None), ("disk", None), ("preempted", word())])
        waits.wait(stack, chance.random(), cause, by=by, thread=word(), service=chance.choice(services))

    table = top(waits)
    assert sum(line.share for line in table.headings) == pytest.approx(100, abs=0.05)
    assert max(map(len, table.printed.split("\n\n")[0].splitlines())) <= 100
    assert table.texts[-1].startswith(IDLE) and "\x1b" not in table.printed


def test_an_svg_groups_and_colours_by_cause(prefix, scratch):
    path = java_service().save(scratch / "waits.pprof")
    run(prefix / "bin/flamegraph", path, "-o", scratch / "waits.svg", check=True)

    boxes = [(box[0].text, box[1].get("fill")) for box in ElementTree.parse(scratch / "waits.svg").iterfind("{*}g")]
    causes = {title: fill for title, fill in boxes if title.startswith("[")}
    assert [re.sub(r"\(.*, ", "(", title) for title in causes] == [
        "[lock] (20.00%)",
        "[preempted] (4.00%)",
        "[timer] (6.00%)",
        f"[{IDLE}] (70.00%)",
    ]
    assert len(set(causes.values())) == 4
    assert len({fill for title, fill in boxes if title.startswith("com.shop.Cache.refresh")}) == 3
