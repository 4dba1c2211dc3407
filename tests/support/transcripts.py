"""Runs the commands of a page's `console` blocks, and compares what they print with the page."""
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.manual import code_blocks

OMITTED = "..."
# Timings and counts depend on the machine, but a share must tell the same story everywhere.
TOLERANCE_POINTS = 20
PERCENTAGE = re.compile(r"(\d+(?:\.\d+)?)%")
NUMBER = re.compile(r"\+?\d+(?:\.\d+)?(?: ?(?:ns|us|ms|s)\b)?")
END_OF_STEP = re.compile(r"^@@ (\d+)\n", re.M)

# The network and the mounts are private, so a page can use fixed ports and installed commands.
# /usr/local/sbin comes first on sudo's path.
SHELL = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child", "bash"]
PREAMBLE = """set -e
ip link set lo up
mount -t tmpfs none /usr/local/sbin
ln -s "$1"/* /usr/local/sbin
set +e
"""


class Step(NamedTuple):
    command: str
    output: list[str]
    status: int = 0


def read_steps(page: Path) -> list[Step]:
    """A command follows `$ `, and goes on after a backslash. Its output follows it."""
    steps = []
    for block in code_blocks(page, "console"):
        before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", block, flags=re.M)
        assert not before, f"a block of {page.name} does not begin with a command"
        steps += [Step(line, text.splitlines()) for line, text in zip(parts[::2], parts[1::2])]
    return steps


def run_steps(steps: list[Step], programs: Path, directory: Path, path: str) -> list[Step]:
    """Runs them in one shell, and ends whatever they leave running."""
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(PREAMBLE + "".join(f'{step.command}\necho "@@ $?"\n' for step in steps))
        script.flush()
        printed = subprocess.run(
            [*SHELL, script.name, programs],
            cwd=directory,
            env={"PATH": path, "HOME": str(directory), "GOPROXY": "off"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        ).stdout

    parts = END_OF_STEP.split(printed)
    assert len(parts) == 2 * len(steps) + 1, printed
    return [
        Step(step.command, text.splitlines(), int(status))
        for step, text, status in zip(steps, parts[::2], parts[1::2])
    ]


def agrees(shown: str, printed: str) -> bool:
    """A line that begins with OMITTED leaves out its first columns."""
    words, printed_words = (NUMBER.sub("0", line).split() for line in (shown, printed))
    if words[0] == OMITTED:
        words = words[1:]
        printed_words = printed_words[-len(words) :]
    if words != printed_words:
        return False

    pairs = zip(PERCENTAGE.findall(shown)[::-1], PERCENTAGE.findall(printed)[::-1])
    return all(abs(float(first) - float(second)) <= TOLERANCE_POINTS for first, second in pairs)


def missing_lines(shown: Step, printed: Step) -> list[str]:
    """The lines of the page that the command did not print. Rows that nearly tie may swap."""
    return [
        line
        for line in shown.output
        if line.strip() not in ("", OMITTED)
        and not any(agrees(line, other) for other in printed.output)
    ]
