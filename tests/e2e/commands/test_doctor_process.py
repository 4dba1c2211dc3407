"""smolder doctor -p, on idle processes whose files and runtimes are known."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from support.programs import run, wait_until

PYTHON = "/usr/bin/python3"
IDLE = "print(flush=True); import time; time.sleep(60)"
WITH_CODE = "import mmap; code = mmap.mmap(-1, 8192, mmap.MAP_PRIVATE, prot=7); "


@pytest.fixture
def idle(start):
    """Starts a command that prints a line and then sleeps."""

    def start_idle(*command):
        process = start(*command, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process.pid

    return start_idle


@pytest.fixture
def examine(smolder):
    """Gives the findings by their check, once no fault lacks a remedy."""

    def ask(pid):
        by_check = {}
        for each in json.loads(run(smolder, "doctor", "--json", "-p", pid, check=True).stdout):
            assert each["remedy"] or each["result"] in ("ok", "absent")
            by_check.setdefault(each["check"], []).append(each)
        return by_check

    return ask


def test_an_idle_interpreter_is_found_and_its_generated_code_needs_a_perf_map(idle, examine):
    pid = idle(PYTHON, "-c", WITH_CODE + IDLE)
    findings = examine(pid)
    [runtime], [code] = findings["runtime"], findings["generated code"]

    assert runtime["found"].startswith(f"{run(PYTHON, '--version').stdout.strip()} in {PYTHON}")
    assert "is supported" in runtime["found"]
    assert code["result"] == "limited" and f"perf-{pid}.map does not exist" in code["found"]


def test_a_container_is_checked_in_its_own_root(idle, examine, scratch):
    """Its libraries, the debug file and the perf map exist only in its own /tmp."""
    (scratch / "f.c").write_text("static int f(int n) { return n * n; } int (*g)(int) = f;")
    script = f"""cd {scratch} && mount -t tmpfs none /tmp &&
        gcc -g -shared -fPIC -o /tmp/dwarf.so f.c -Wl,--build-id=none && cd /tmp &&
        strip -g -o symbols.so dwarf.so && strip -o stripped.so dwarf.so &&
        objcopy --only-keep-debug dwarf.so apart.debug &&
        objcopy -S --add-gnu-debuglink=apart.debug dwarf.so linked.so &&
        cp symbols.so deleted.so && touch perf-1.map && exec "$@" """
    code = "import ctypes, glob, os; [ctypes.CDLL(each) for each in glob.glob('/tmp/*.so')]; "
    code += "os.unlink('/tmp/deleted.so'); " + WITH_CODE + IDLE
    outer = idle("unshare", "-pfm", "--kill-child", "sh", "-c", script, "sh", PYTHON, "-c", code)

    findings = examine(int(Path(f"/proc/{outer}/task/{outer}/children").read_text()))
    found = dict(each["found"].split(" ", 1) for each in findings["library"])
    assert found["/tmp/dwarf.so"] == "has DWARF"
    assert found["/tmp/linked.so"] == "has DWARF from /tmp/apart.debug"
    assert found["/tmp/symbols.so"] == found["/tmp/deleted.so"] == "has symbols, but no DWARF"
    assert found["/tmp/stripped.so"].startswith("is stripped")
    assert findings["generated code"][0]["found"].endswith("names from /tmp/perf-1.map")


def test_an_interpreter_that_smolder_cannot_read_gets_another_tool(idle, smolder):
    pid = idle("perl", "-e", r'$0 = "a\e[2Jb"; $| = 1; print "\n"; sleep 60')
    table = run(smolder, "doctor", "-p", pid, check=True).stdout

    assert f"{pid} (a?[2Jb)" in table and "Perl in /usr/bin/perl is not supported" in table
    assert "remedy: to see the program's functions, use Devel::NYTProf" in table


def test_what_cannot_be_checked_is_explained(smolder, idle, start):
    def refusal(*arguments, **options):
        result = run(smolder, "doctor", "-p", *arguments, **options)
        assert result.stdout == "" and result.stderr.count("\n") == 1
        return result.returncode, result.stderr

    thread = "import threading, time; threading.Thread(target=time.sleep, args=[60]).start(); "
    pid = idle(PYTHON, "-c", thread + IDLE)
    [tid] = set(os.listdir(f"/proc/{pid}/task")) - {str(pid)}
    zombie = start("true").pid
    wait_until(lambda: ") Z" in Path(f"/proc/{zombie}/stat").read_text(), "it exits")

    for (status, message), expected in [
        (refusal(2**31 - 1), (1, "there is no process with pid")),
        (refusal(tid), (1, f"is a thread of process {pid}")),
        (refusal(zombie), (1, "has exited")),
        (refusal(pid, user=65534), (1, "run smolder with sudo")),
        (refusal("1,2"), (2, "one pid")),
        (refusal(pid, "--config", "x"), (2, "only one of -p and --config")),
    ]:
        assert status == expected[0] and expected[1] in message
