"""What a 32-frame sample takes from its target, beside perf."""
import tempfile
from pathlib import Path

from support.measuring import spread
from support.sample_cost import measure_gaps, tools
from support.workloads import compile_workload

PAIRS = 31


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        plain = compile_workload("gaps.c", directory / "plain")
        framed = compile_workload("gaps.c", directory / "framed", "-fno-omit-frame-pointer")

        # perf -g can take the whole stack only of a program that keeps frame pointers.
        rounds = [
            {
                tool: measure_gaps(tool, framed if tool == "perf -g" else plain, directory)
                for tool in tools(directory)
            }
            for _ in range(PAIRS)
        ]

    for tool in rounds[0]:
        periodic, added = (spread(way, ".1f") for way in zip(*(costs[tool] for costs in rounds)))
        print(f"sample: {tool} takes {periodic} us; by all the gaps that it adds, {added}")
    for peer in "perf -g", "perf dwarf":
        ratios = (costs["smolder"].periodic / costs[peer].periodic for costs in rounds)
        print(f"sample: smolder takes {spread(ratios, '.2f')} times what {peer} does")


if __name__ == "__main__":
    main()
