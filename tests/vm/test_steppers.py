"""Java and JavaScript on each kernel, whose verifier sees a stepper only when its runtime runs."""
import shutil
from pathlib import Path

import pytest
from machine import SERIES, boot

from support.folded import Folded
from support.java import DEBIAN_HOME, Jdk
from support.javascript import SCRIPTS
from support.programs import run

# Debian's Node.js loads these parts of itself from files.
DEBIANS_MODULES = "acorn", "acorn-walk", "cjs-module-lexer", "undici"

STACKS = {
    "java": r";Known\.main;Known\.round;Known\.(heavy|light);Known\.middle;Known\.inner",
    "node": ";_start;.*;main;round;(often|seldom);total;inner;leaf",
}


@pytest.fixture(scope="module", params=SERIES)
def guest(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("steppers")
    root = directory / "root"
    (root / "node").mkdir(parents=True)
    shutil.copy("/usr/bin/node", root / "node")
    shutil.copy(SCRIPTS / "split.js", root / "node")
    for module in (Path("/usr/share/nodejs") / name for name in DEBIANS_MODULES):
        if module.exists():
            shutil.copytree(module, root / module.relative_to("/"))

    jlink = DEBIAN_HOME / "bin" / "jlink"
    run(jlink, "--add-modules", "java.base", "--output", root / "java", check=True)
    Jdk(str(DEBIAN_HOME)).compile(root / "java" / "classes", "Known")
    return boot(request.param, directory, "steppers.sh", workloads=[])


def test_the_kernel_accepts_both_steppers(guest):
    log = (guest / "daemon.log").read_text()
    assert "refused" not in log, log[-5000:]


@pytest.mark.statistical
@pytest.mark.parametrize("runtime", STACKS)
def test_frames_are_named(guest, runtime):
    folded = Folded.parse((guest / "both.folded").read_text()).matching(f"^{runtime};")
    assert folded.share(folded.matching(STACKS[runtime])) > 0.8, folded
