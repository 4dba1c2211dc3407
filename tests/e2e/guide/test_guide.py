"""Follows each page of docs/guide. With -rP, prints what the commands really printed."""
import shutil
from pathlib import Path

import pytest

from support.manual import tokens
from support.transcripts import Step, missing_lines, read_steps, run_steps
from support.workloads import ROOT, torch_python

GUIDE = ROOT / "docs" / "guide"
INVESTIGATIONS = sorted(set(GUIDE.glob("*.md")) - {GUIDE / "README.md"})
SYSTEM_PATH = "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"


@pytest.mark.statistical
@pytest.mark.parametrize("page", INVESTIGATIONS, ids=lambda page: page.stem)
def test_the_commands_print_what_the_page_shows(page, prefix, scratch):
    shutil.copytree(GUIDE / "programs", scratch / "programs")
    path = SYSTEM_PATH
    if "PyTorch" in page.read_text():
        path = f"{Path(torch_python()).parent}:{path}"

    shown = read_steps(page)
    printed = run_steps(shown, prefix / "bin", scratch / "programs", path)
    for step in printed:
        print(f"$ {step.command}", *step.output, sep="\n")

    assert any(step.output for step in shown)
    assert [step for step in printed if step.status != 0] == []
    assert [line for pair in zip(shown, printed) for line in missing_lines(*pair)] == []


@pytest.mark.parametrize("page", sorted(GUIDE.glob("*.md")), ids=lambda page: page.stem)
def test_no_command_is_in_a_block_that_is_not_run(page):
    run = {"console"} if page in INVESTIGATIONS else set()
    blocks = {token.info for token in tokens(page) if token.type in ("fence", "code_block")}
    assert blocks <= run | {"c", "python"}


@pytest.mark.parametrize(
    "line, is_missing",
    [
        (" 91.50%  980 ms  app  parse", False),
        (" 60.00%  1.20 s  app  parse", True),
        (" 99.00%  1.20 s  app  print", True),
        (" 99.00%  1.20 s  parse", True),
    ],
)
def test_only_timings_and_small_changes_in_share_may_differ(line, is_missing):
    shown = Step("top", [" 99.00%  1.20 s  app  parse", "..."])
    assert bool(missing_lines(shown, Step("top", ["heading", line]))) == is_missing


@pytest.mark.parametrize(
    "line, is_missing",
    [("-20 ms  -0.39  +2.1 s  load", False), ("+20 ms  +0.39  -2.1 s  load", True), ("load", True)],
)
def test_a_row_may_leave_out_its_first_columns(line, is_missing):
    shown = Step("diff", ["...  +2.35 s  load"])
    assert bool(missing_lines(shown, Step("diff", [line]))) == is_missing
