"""asyncio's suspended tasks, in each version."""
import pytest

from support import awaits


def test_each_task_has_its_own_chain_and_many_are_sampled(python, start, start_recorder):
    if python.minor < 11:
        program = "import asyncio; print(1, flush=True); asyncio.run(asyncio.sleep(600))"
        processes = [start(python.path, "-c", program, stdout=-1) for _ in range(2)]
    else:
        processes = [
            awaits.start_workload(start, python.path, *arguments)
            for arguments in (["awaits.py"], ["many_tasks.py", "steady", 5000])
        ]
    reported, _ = map(awaits.read_report, processes)

    targets = [argument for process in processes for argument in ("-p", process.pid)]
    recording = start_recorder("-t", "await", "-d", 0.6, *targets).finish()
    profile = recording.pprof
    assert recording.stderr.count("cannot read the asyncio tasks") == (python.minor < 11)
    if python.minor < 11:
        assert profile.samples == []
        return

    awaits.check_every_await(awaits.samples_of(profile, processes[0]), reported)

    # Even a single reading is this close.
    totals = awaits.seconds_by_root(awaits.samples_of(profile, processes[1]))
    assert set(totals) - {"main"} == {"common", "rare"}
    assert sum(totals.values()) == pytest.approx(5000 * profile.duration / 1e9, rel=0.3)
