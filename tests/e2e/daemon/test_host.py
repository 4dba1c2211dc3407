"""Hosts with something extreme about them. tests/soak has what these cost."""
import subprocess

import pytest

from support.programs import wait_until


@pytest.mark.statistical
@pytest.mark.parametrize("pages, is_older", [(1, False), (1024, True)])
def test_anonymous_code_among_60000_mappings(start_daemon, start, workload, pages, is_older):
    def start_target():
        target = start(workload("mappings.c"), 60000, pages, stdout=subprocess.PIPE)
        assert target.stdout.readline() == b"ready\n"

    if is_older:
        start_target()
    daemon = start_daemon("--hz", 997, "--type", "cpu")
    if not is_older:
        start_target()

    wait_until(lambda: daemon.folded("comm=mappings").stacks, "it has been sampled")
    daemon.folded("comm=mappings&seconds=0.5").assert_chain("[inferred]", "[anonymous code]")
