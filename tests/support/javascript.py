"""Questions about the JavaScript frames of a profile, ours or that of `node --cpu-prof`."""
import fcntl
import json
import re
import shutil
from collections import Counter, namedtuple
from pathlib import Path

from support.programs import run
from support.workloads import BUILD, SOURCES

SCRIPTS = SOURCES / "javascript"
PACKAGES = "typescript@5.6.3", "express@4.21.2"

Node = namedtuple("Node", "path version major has_maglev")
Call = namedtuple("Call", "name file line start_line")


def javascript_stacks(profile, **labels):
    """The time under each tuple of Calls, outermost first, in the samples with these labels."""
    stacks = Counter()
    for sample in profile.samples:
        if labels.items() <= sample.labels.items():
            frames = [frame for frame in sample.frames[::-1] if frame.mapping == "[javascript]"]
            stacks[tuple(Call(*frame[:4]) for frame in frames)] += sample.values[-1]
    return stacks


def own_profile_stacks(path):
    """The same from a .cpuprofile, in samples. It has no lines of calls, so those are 0."""
    profile = json.loads(path.read_text())
    nodes = {node["id"]: node for node in profile["nodes"]}
    parents = {child: node["id"] for node in nodes.values() for child in node.get("children", [])}

    stacks = Counter()
    for number, count in Counter(profile["samples"]).items():
        calls = []
        while number in parents:
            frame = nodes[number]["callFrame"]
            if frame["lineNumber"] >= 0:
                file = frame["url"].removeprefix("file://")
                calls.append(Call(frame["functionName"], file, 0, frame["lineNumber"] + 1))
            number = parents[number]
        stacks[tuple(calls[::-1])] += count
    return stacks


def share(stacks, condition):
    assert stacks, "there are no samples"
    return sum(value for stack, value in stacks.items() if condition(stack)) / stacks.total()


def assert_whole_and_named(folded, least):
    """Native code in a stripped library has no names to give, so it does not count against us."""
    flawed = folded.matching(r"\[(truncated|lost): |\[unknown|\[anon|\[no JavaScript")
    good = 1 - folded.share(flawed)

    print(f"figure: {good:.2%} of {folded.seconds:.2f} s is whole, with every frame named")
    assert good >= least, flawed


def copy_node(program, directory):
    """Copies the file that has V8. Gives the copy, and the command to run in that directory."""
    library = re.search(r"libnode\S* => (/\S+)", run("ldd", program).stdout)
    copy = Path(shutil.copy(library[1] if library else program, directory))
    return copy, ["env", f"LD_PRELOAD=./{copy.name}", program] if library else [f"./{copy.name}"]


def unsupported_node(program, directory):
    """Makes a Node.js that claims to compress pointers. Gives its command, for that directory."""
    copy, command = copy_node(program, directory)
    symbols = run("nm", "-D", "-p", copy, check=True).stdout
    address = int(re.search(r"^(\w+) . v8dbg_TaggedSize$", symbols, re.M)[1], 16)

    headers = run("readelf", "-lW", copy, check=True).stdout
    for segment in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", headers):
        offset, start, size = (int(number, 16) for number in segment)
        if start <= address < start + size:
            with open(copy, "r+b") as file:
                file.seek(address - start + offset)
                file.write(bytes([4]))
    return command


def npm_modules():
    """Installs the TypeScript compiler and Express, once."""
    folder = BUILD / "npm"
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "node_modules" / ".package-lock.json").exists():
            options = "--ignore-scripts", "--no-audit", "--prefix", folder
            run("npm", "install", *options, *PACKAGES, check=True)
    return folder / "node_modules"
