"""Checks that includes point one way: between folders as .make/includes says, and with no cycle."""
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

TABLE = Path(".make/includes")
ROOTS = "bpf", "cmd", "daemon", "lib", "shim"
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
GENERATED = ".pb-c.h", ".skel.h"
# The tables of runtimes. They are lists with no code, so they make no folder depend on another.
TERMS = "terms.h", "advice.h"

Graph = dict[Path, set[Path]]


def read_table() -> dict[str, list[str]]:
    text = re.sub(r"#.*", "", TABLE.read_text())
    rows = re.findall(r"^(\S+):(.*(?:\n +.*)*)", text, re.MULTILINE)
    return {folder: allowed.split() for folder, allowed in rows}


def is_allowed(header: Path, folder: Path, allowed: list[str]) -> bool:
    entries = {str(header), str(header.parent), *(f"{parent}/" for parent in header.parents)}
    return not entries.isdisjoint([str(folder), "lib/base/", "lib/arch/arch.h", *allowed])


def find_cycle(graph: Graph, kind: str) -> Iterator[str]:
    try:
        TopologicalSorter({node: others - {node} for node, others in graph.items()}).prepare()
    except CycleError as error:
        yield f"these {kind} include each other: " + " <- ".join(map(str, error.args[1]))


def find_faults() -> Iterator[str]:
    table = read_table()
    modules: Graph = defaultdict(set)
    folders: Graph = defaultdict(set)

    for source in sorted(path for root in ROOTS for path in Path(root).rglob("*.[ch]")):
        allowed = table.get(str(source.parent), table.get(f"{source.parent.parent}/*"))
        if allowed is None:
            yield f"{source.parent} has no row in {TABLE}"
            continue

        for header in map(Path, INCLUDE.findall(source.read_text())):
            if header.name in TERMS:
                continue
            if source.name in TERMS or not is_allowed(header, source.parent, allowed):
                yield f"{source} may not include {header}; see {TABLE}"
            if not header.name.endswith(GENERATED):
                modules[source.with_suffix("")].add(header.with_suffix(""))
                folders[source.parent].add(header.parent)

    yield from find_cycle(modules, "modules")
    yield from find_cycle(folders, "folders")


def main() -> int:
    faults = sorted(set(find_faults()))
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
