"""What a 32-frame sample takes from its target, beside perf."""
import tempfile
from pathlib import Path

from support.measuring import spread
from support.sample_cost import microseconds, tools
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
                tool: microseconds(command, framed if tool == "perf -g" else plain)
                for tool, command in tools(directory).items()
            }
            for _ in range(PAIRS)
        ]

    for tool in rounds[0]:
        print(f"sample: {tool} takes {spread((costs[tool] for costs in rounds), '.1f')} us")
    for peer in "perf -g", "perf dwarf":
        ratios = (costs["smolder"] / costs[peer] for costs in rounds)
        print(f"sample: smolder takes {spread(ratios, '.2f')} times what {peer} does")


if __name__ == "__main__":
    main()
