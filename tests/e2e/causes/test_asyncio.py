"""The type `await` for asyncio. tests/e2e/python/test_tasks.py covers each version's layout."""
import subprocess

import pytest

from support import awaits
from support.programs import run
from support.workloads import conda_python

DEBIANS = "/usr/bin/python3"

UNKNOWN_LAYOUT = """
import asyncio
async def main():
    asyncio.tasks._all_tasks.data = frozenset()
    print(1, flush=True)
    await asyncio.sleep(600)
asyncio.run(main())
"""


@pytest.fixture(scope="module", params=["set", "lists"])
def interpreter(request):
    return DEBIANS if request.param == "set" else conda_python("3.14", "python=3.14")


def record_beside_clock(start_recorder, process, seconds):
    """Gives the profile, and what the program's own clock says of the same length of time."""
    awaits.read_report(process)
    recorder = start_recorder("-t", "await", "-p", process.pid, "-d", seconds)
    before = awaits.read_clock(process)
    profile = recorder.finish().pprof
    clock = awaits.read_clock(process) - before
    return profile, {kind: clock[kind] / clock["now"] * profile.duration / 1e9 for kind in clock}


@pytest.mark.statistical
def test_a_slow_endpoint_of_aiohttp_is_named_with_its_true_time(start, start_recorder, smolder):
    process = awaits.start_workload(start, DEBIANS, "inventory.py")
    profile, clock = record_beside_clock(start_recorder, process, 2)

    slow = [one for one in profile.samples if "fetch_inventory" in str(awaits.chain_of(one))]
    assert {tuple(frame.name for frame in one.frames[:3]) for one in slow} == {
        ("sleep", "fetch_inventory", "slow")
    }
    assert {one.labels["cause"] for one in slow} == {"timer"}
    seconds = sum(one.values[-1] for one in slow) / 1e9
    assert seconds == pytest.approx(clock["fetch_inventory"], rel=0.1)

    table = run(smolder, "record", "-t", "await", "-p", process.pid, "-d", 0.5, check=True).stdout
    assert "fetch_inventory" in "\n".join(table.splitlines()[:24])


def test_uvloop_has_the_same_chains(start, start_recorder):
    process = awaits.start_workload(start, DEBIANS, "awaits.py", "uvloop")
    reported = awaits.read_report(process)
    profile = start_recorder("-t", "await", "-p", process.pid, "-d", 0.3).finish().pprof

    assert ["Loop.sock_recv", "uvloop.loop", 0] in [chain[-1] for chain in reported]
    awaits.check_every_await(profile.samples, reported)


@pytest.mark.statistical
@pytest.mark.parametrize("count, kinds", [(10, ["common", "short"]), (30000, ["common", "rare"])])
def test_totals_are_true_while_tasks_come_and_go(interpreter, start, start_recorder, count, kinds):
    process = awaits.start_workload(start, interpreter, "many_tasks.py", "churn", count)
    profile, clock = record_beside_clock(start_recorder, process, 3)

    totals = awaits.seconds_by_root(profile.samples)
    for kind in kinds:
        assert totals[kind] == pytest.approx(clock[kind], rel=0.1), kind


@pytest.mark.statistical
def test_indexing_many_tasks_does_not_distort_a_short_recording(start, start_recorder):
    python = conda_python("3.14", "python=3.14")
    process = awaits.start_workload(start, python, "many_tasks.py", "steady", 100000)
    profile, clock = record_beside_clock(start_recorder, process, 1)

    assert profile.seconds == pytest.approx(clock["common"] + clock["rare"], rel=0.1)


def test_no_impossible_chain_appears_under_churn(interpreter, start, start_recorder):
    process = awaits.start_workload(start, interpreter, "many_tasks.py", "restless", 12)
    awaits.read_report(process)
    profile = start_recorder("-t", "await", "-p", process.pid, "-d", 2).finish().pprof

    chains = {awaits.chain_of(one) for one in profile.samples if one.frames[0].name != awaits.LOST}
    assert [chain for chain in chains if not awaits.is_possible(chain)] == []
    assert {"inner_a", "inner_b"} <= {chain[-1][0] for chain in chains}


def test_a_process_that_cannot_be_read_costs_others_of_its_program_nothing(start, start_recorder):
    unknown = [start(DEBIANS, "-c", UNKNOWN_LAYOUT, stdout=subprocess.PIPE) for _ in range(2)]
    for process in unknown:
        awaits.read_report(process)
    known = awaits.start_workload(start, DEBIANS, "many_tasks.py", "steady", 10)
    awaits.read_report(known)

    targets = [argument for process in (*unknown, known) for argument in ("-p", process.pid)]
    recording = start_recorder("-t", "await", "-d", 1.5, *targets).finish()
    assert recording.stderr.count("cannot read the asyncio tasks") == 1
    assert recording.pprof.label_values("pid") == {known.pid}
    assert recording.pprof.seconds == pytest.approx(11 * 1.5, rel=0.1)
