"""What ten times the distinct stacks cost, from their capture to a page and a pprof file."""
import re
import subprocess
import tempfile
from pathlib import Path

from support.measuring import SMOLDER, children_seconds, running, spread
from support.workloads import compile_workload

PAIRS = 5
DEPTH = 17
FEW, MANY = 10000, 100000


def cost(program: Path, stacks: int) -> float:
    script = f"read line; exec {program} {DEPTH} {stacks}"
    outputs = ["-o", program.with_suffix(".html"), "-o", program.with_suffix(".pb.gz")]

    with running("sh", "-c", script, stdin=subprocess.PIPE) as target:
        before = children_seconds()
        command = [SMOLDER, "record", "-e", "page-faults@1", "-p", target.pid, *outputs]
        with running(*command, stderr=subprocess.PIPE) as recorder:
            assert target.stdin and recorder.stderr and recorder.stderr.readline()
            print(file=target.stdin, flush=True)
            summary = recorder.communicate()[1]
        assert int(re.findall(r"(\d+) samples", summary)[0]) >= stacks and "lost:" not in summary
        return children_seconds() - before


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        program = compile_workload("branches.c", Path(directory) / "branches")
        rounds = [[cost(program, stacks) for stacks in (1, FEW, MANY)] for _ in range(PAIRS)]

    for index, stacks in enumerate((1, FEW, MANY)):
        print(f"stacks: {stacks:,} take {spread((each[index] for each in rounds), '.3f')} s of CPU")
    print(f"stacks: ten times as many cost {spread((c / b for _, b, c in rounds), '.1f')} times")
    ratios = ((many - none) / (few - none) for none, few, many in rounds)
    print(f"stacks: without the cost of starting, {spread(ratios, '.1f')} times")


if __name__ == "__main__":
    main()
