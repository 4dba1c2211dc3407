"""A tenant that runs hundreds of short programs."""
import os
import resource
import shutil

import pytest

from support.footprint import held_files
from support.programs import run, wait_until


@pytest.mark.statistical
def test_500_short_runs_add_up_to_the_kernels_own_account(start_recorder, chain):
    recorder = start_recorder(
        "-F", 99, "--", "bash", "-c", f"for i in {{1..500}}; do {chain} 0.02; done; times"
    )
    recording = recorder.finish()
    used = sum(
        60 * float(part.split("m")[0]) + float(part.split("m")[1][:-1])
        for part in recording.stdout.split()
    )

    assert recording.folded.seconds == pytest.approx(used, rel=0.1)
    recording.folded.assert_whole()


@pytest.mark.statistical
def test_many_deleted_programs_are_named_and_let_go(start_daemon, workload, scratch):
    daemon = start_daemon(
        "--hz", 997, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    )
    (scratch / "churn").mkdir()
    for number in range(400):
        program = shutil.copy(workload("chain.c", "-DSPIN=brief"), scratch / "churn" / str(number))
        run(program, 0.01, check=True)
        os.unlink(program)

    daemon.catch_up()
    assert daemon.folded().under("main", "a", "b", "brief").seconds > 0.8 * 4
    pids = [pid for pid in daemon.status()["pids"].values() if pid]
    wait_until(lambda: held_files(pids, scratch / "churn") == 0, "the files are let go")
