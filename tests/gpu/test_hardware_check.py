"""As much of the check for a real GPU as can be tried without one."""
import os
import re
import shutil
import sys
import tempfile

import pytest

from support.programs import run
from support.workloads import BUILD, ROOT

# Runs the bundle's own checks over the double, on a program that reports as known.cu does.
TRIAL = """
import sys
sys.path.insert(0, "tests/gpu/hardware")
import check
def case(claim, first=""):
    script = f'"$0" {first} first_caller capture replay; echo first_caller 10000'
    return ["sh", "-c", f"{script}; echo replay {claim}", sys.argv[1]]
def timed(wait):
    script = f'exec "$0" start ${{READOUT:+{wait}}} timed_work'
    return ["sh", "-c", script, sys.argv[1]]
check.COST_PAIR_COUNT = 1
check.run_checks(
    {"right": case(100000), "wrong": case(200000)},
    late={"right": case(100000, "start until_dormant wake")},
    timed={"dormant": timed("until_dormant"), "awake": timed("")},
)
"""


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield name


def test_the_bundle_runs_on_its_own_libraries_and_tells_right_from_wrong(folder):
    archive, top = f"{folder}/bundle.tar.gz", f"{folder}/smolder-gpu-check"
    run(ROOT / ".make" / "gpu-check-bundle", archive, cwd=ROOT, check=True)
    run("tar", "-C", folder, "-xf", archive, check=True)
    assert run(f"{top}/run", check=True).stdout.splitlines()[-1].endswith("skipped")

    for program in "bin/smolder", "libexec/smolder-collector", "libexec/smolder-inspector":
        listing = run(f"{top}/build/{program}", env={"LD_TRACE_LOADED_OBJECTS": "1"}).stdout
        assert "libc.so" in listing
        assert all(top in line or "vdso" in line for line in listing.splitlines()), listing

    double = shutil.copytree(BUILD / "tests" / "gpu", f"{folder}/double")
    output = run(sys.executable, "-B", "-c", TRIAL, f"{double}/cases-13", cwd=top).stdout
    assert output.count("FAILED: replay does not agree with its events\n") == 2, output
    assert len(re.findall(r"\d+ ns with no shim, \d+ ns with a dormant one: [-+]", output)) == 1
    assert output.endswith("FAILED: the shim was not dormant\n4 passed, 3 failed, 0 skipped\n")


def test_what_is_preloaded_on_the_gpu_host_needs_only_an_old_glibc():
    imported = run("nm", "-D", "--undefined-only", "-j", BUILD / "tests/gpu/libreadout.so").stdout
    versions = [line.split("@GLIBC_2.")[1] for line in imported.split() if "@" in line]
    assert max(int(version.split(".")[0]) for version in versions) <= 28
