"""Every troublesome tenant at once, and 64 clients, beside an ordinary neighbour."""
import math
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from support import footprint
from support.accounts import Account
from support.programs import run, spans
from support.tenants import gpu_names, huge_names, mounts
from support.tenants.clients import crowd, send_request
from support.tenants.varied import start_varied

SECONDS = float(os.environ.get("SMOLDER_TENANT_MINUTES", 5)) * 60
MEMORY_LIMIT = 500e6

PATHS = [
    "/flamegraph?type=offcpu",
    "/flamegraph?from=-1h&type=cpu,offcpu",
    "/profile?type=gpu&format=text",
    "/profile?from=-1h&type=gpu",
    "/profile?seconds=2",
    "/profile",
    "/timeline?from=-1h",
] * 8
SLOW_PATHS = ["/profile?type=offcpu&format=folded"] * 8


def family_of(pid):
    family = [pid]
    for member in family:
        for children in Path(f"/proc/{member}/task").glob("*/children"):
            with suppress(OSError):
                family += map(int, children.read_text().split())
    return family


def resident_bytes(pid):
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    return 0


def keep_measuring(daemon, account, done):
    """Returns the highest reading: the server's, the collector's, and each inspector's."""
    highest = []
    while not done.wait(0.05):
        account.read()
        highest = max(highest, list(map(resident_bytes, family_of(daemon.process.pid))), key=sum)
    return highest


def keep_checking_health(daemon, done):
    """Returns each answer and its delay, by a clock that our own threads do not hold up."""
    answers = []
    while not done.wait(0.5):
        url = f"http://{daemon.address}/healthz"
        answer, delay = run("curl", "-s", "-w", "|%{time_total}", url).stdout.rsplit("|", 1)
        answers.append((answer, float(delay)))
    return answers


def keep_hanging_up(daemon, done):
    while not done.wait(5):
        with ExitStack() as clients:
            for _ in range(4):
                clients.enter_context(send_request(daemon.address, "/profile?from=-1h&type=offcpu"))
            time.sleep(0.2)


def keep_making_huge_names(start, workload, directory, done):
    while not done.wait(10):
        huge_names.start_fresh_copy(start, workload, directory, 0.5).wait()


def keep_unmounting(start, program, directory, done):
    """Runs a service's own file through a second path. Returns how long each unmount took."""
    delays = []
    while not done.wait(20):
        with mounts.bind_mount(program.parent, directory / "bind") as path:
            start(path / program.name, 5, 0.1).wait()
            began = time.monotonic()
            while not mounts.can_unmount(path) and time.monotonic() < began + 60:
                time.sleep(0.1)
            delays.append(time.monotonic() - began)
    return delays


def windows_between(data, begin, end):
    names = (path.name.split(".")[0] for path in data.glob("v1/*.0s.pb.zst"))
    windows = sorted(tuple(map(int, name.split("-"))) for name in names)
    return [window for window in windows if begin <= window[0] / 1e9 and window[1] / 1e9 <= end]


def check_neighbour(daemon, pid, account, windows, period):
    assert len(windows) >= SECONDS / 10 - 2
    assert all(first[1] == second[0] for first, second in zip(windows, windows[1:]))

    errors = []
    for begin, end in windows:
        query = f"pid={pid}&from={begin / 1e9 + 1:.3f}&to={end / 1e9 - 1:.3f}"
        ((first, last),) = spans(daemon.request(f"/profile?{query}").headers["X-Smolder-Range"])
        charged = account.at(last) - account.at(first)
        errors.append((daemon.folded(query).seconds - charged) / math.sqrt(charged * period))
    print(f"figure: {len(windows)} windows, {min(errors):+.1f} to {max(errors):+.1f} errors")

    query = f"pid={pid}&from={windows[0][0] / 1e9 + 1:.3f}&to={windows[-1][1] / 1e9 - 1:.3f}"
    on_cpu, wall = daemon.folded(query), daemon.folded(f"{query}&type=wall")
    print(f"figure: its time on and off the CPU is {wall.seconds:.1f} s of {10 * len(windows)}")

    on_cpu.assert_whole()
    on_cpu.assert_chain("a", "b", "spin")
    wall.assert_whole()
    assert not wall.matching(r"\[lost: ").stacks
    assert max(map(abs, errors)) <= 4


def test_a_neighbour_of_every_tenant_loses_nothing(start_daemon, start, scratch, workload, chain):
    done, data, pulse = threading.Event(), scratch / "data", workload("pulse.c")
    workload("huge_names.cc", "-std=c++17")

    with ExitStack() as held:
        # One mount hangs before the daemon starts, and the other once it has met its program.
        early = held.enter_context(mounts.fuse_mount(start, scratch / "early", pulse, 9))
        late = held.enter_context(mounts.fuse_mount(start, scratch / "late", pulse))
        for number in range(9):
            early.run(number, 10**6, 0.1)
        early.hang()

        daemon = start_daemon("--data-dir", data, "--no-auth", "--type", "cpu,offcpu,gpu")
        period = 1 / daemon.status()["hz"]
        late.run(0, 10**6, 0.02)
        time.sleep(3)
        late.hang()

        start(pulse, 10**6, 0.1)
        start_varied(start, scratch, seconds=SECONDS + 10)
        jobs = gpu_names.start_jobs(start, daemon, gpu_names.DEEP, SECONDS + 10)
        jobs += gpu_names.start_jobs(start, daemon, gpu_names.EMIT_NVTX, SECONDS + 10)
        neighbour = start(chain, 10 * SECONDS)
        account = Account.of_process(neighbour.pid)

        with ThreadPoolExecutor(8) as pool, crowd(daemon.address, PATHS, SLOW_PATHS) as outcomes:
            memory = pool.submit(keep_measuring, daemon, account, done)
            health = pool.submit(keep_checking_health, daemon, done)
            unmounts = pool.submit(keep_unmounting, start, pulse, scratch, done)
            others = [
                pool.submit(keep_hanging_up, daemon, done),
                pool.submit(keep_making_huge_names, start, workload, scratch, done),
            ]
            try:
                began = time.time() + 0.5
                time.sleep(SECONDS + 0.5)
            finally:
                ended = time.time() - 0.5
                done.set()
        for other in others:
            other.result()

        launched = sum(gpu_names.launched_nanoseconds(jobs).values()) / 1e9
        neighbour.kill()
        daemon.get("/profile?seconds=11")
        status, delays = daemon.status(), [delay for _, delay in health.result()]
        maps = footprint.maps_of(status["pids"]["collector"]).values()
        peak = [round(size / 1e6) for size in memory.result()]

        print(f"\nfigure: at most {sum(peak)} MB resident: {peak}")
        print(f"figure: BPF maps {sum(fields['memlock'] for fields in maps) / 1e6:.0f} MB")
        print(f"figure: /healthz took at most {max(delays):.3f} s, in {len(delays)} answers")
        print(f"figure: unmounting took at most {max(unmounts.result()):.1f} s")
        print(f"figure: clients {dict(outcomes)}; {footprint.disk_bytes(data) / 1e6:.1f} MB stored")
        print(f"figure: {status['hz']} Hz; over their share: {status['over_share']}")
        for kind in "lost", "truncated", "incidents":
            print(f"figure: {kind}:", {why: count for why, count in status[kind].items() if count})
        on_gpu = daemon.pprof("from=-1h&type=gpu").seconds
        print(f"figure: {on_gpu:.3f} s of {launched:.3f} s on the GPU")

        check_neighbour(daemon, neighbour.pid, account, windows_between(data, began, ended), period)
        assert {answer for answer, _ in health.result()} == {"ok\n"} and max(delays) < 1
        assert sum(memory.result()) < MEMORY_LIMIT
        assert outcomes[200] and outcomes.keys() <= {200, 429}
        assert "chain" not in {overrun["tenant"] for overrun in status["over_share"]}
        assert math.isclose(on_gpu, launched, rel_tol=1e-3)

        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.process.wait(30) == 0
