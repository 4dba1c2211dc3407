"""asyncio's suspended tasks, in each version."""
import pytest

from support import awaits
from support.programs import children_of

WORKLOADS = ["awaits.py"], ["many_tasks.py", "steady", 5000], ["forked_tasks.py"]


@pytest.mark.statistical
def test_each_task_has_its_own_chain_and_many_are_sampled(python, start, start_recorder):
    if python.minor < 11:
        program = "import asyncio; print(1, flush=True); asyncio.run(asyncio.sleep(600))"
        processes = [start(python.path, "-c", program, stdout=-1) for _ in range(2)]
    else:
        processes = [
            awaits.start_workload(start, python.path, *arguments)
            for arguments in WORKLOADS
        ]
    reported, *_ = map(awaits.read_report, processes)

    children = children_of(processes[-1].pid)
    pids = [one.pid for one in processes] + children + sum(map(children_of, children), [])
    targets = [argument for pid in pids for argument in ("-p", pid)]
    recording = start_recorder("-t", "await", "-d", 0.6, *targets).finish()
    profile = recording.pprof
    assert recording.stderr.count("cannot read the asyncio tasks") == (python.minor < 11)
    if python.minor < 11:
        assert profile.samples == []
        return

    awaits.check_every_await(awaits.samples_of(profile, processes[0]), reported)

    # A forked child has copies of its parent's tasks, but they are not its own.
    roots = {(one.labels["pid"], awaits.chain_of(one)[0][0]) for one in profile.samples}
    assert {root for root in roots if root[0] not in (processes[0].pid, processes[1].pid)} == {
        (processes[2].pid, "main"),
        (processes[2].pid, "inherited"),
        (children[0], "in_child"),
    }

    # Even a single reading is this close.
    totals = awaits.seconds_by_root(awaits.samples_of(profile, processes[1]))
    assert set(totals) - {"main"} == {"common", "rare"}
    assert sum(totals.values()) == pytest.approx(5000 * profile.duration / 1e9, rel=0.3)
