"""V8's stepper on the oldest supported kernel, whose verifier sees it only when Node.js runs."""
import shutil
from pathlib import Path

import pytest
from machine import boot

from support.folded import Folded
from support.javascript import SCRIPTS

# Debian's Node.js loads these parts of itself from files.
DEBIANS_MODULES = "acorn", "acorn-walk", "cjs-module-lexer", "undici"


@pytest.mark.statistical
def test_javascript_is_named(tmp_path):
    root = tmp_path / "root"
    (root / "node").mkdir(parents=True)
    shutil.copy("/usr/bin/node", root / "node")
    shutil.copy(SCRIPTS / "split.js", root / "node")
    for module in (Path("/usr/share/nodejs") / name for name in DEBIANS_MODULES):
        if module.exists():
            shutil.copytree(module, root / module.relative_to("/"))

    results = boot("6.1", tmp_path, "node.sh", workloads=[])
    log = (results / "daemon.log").read_text()
    assert "refused" not in log, log[-5000:]

    folded = Folded.parse((results / "node.folded").read_text())
    right = folded.matching(";_start;.*;main;round;(often|seldom);total;inner;leaf")
    assert folded.share(right) > 0.8, folded
