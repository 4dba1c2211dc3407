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
IDLE_WITH_CODE_IN_C = r"""
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    mmap(0, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    write(1, "\n", 1);
    sleep(60);
}
"""


def build_idle_program(path, more_source=""):
    run("gcc", "-xc", "-", "-o", path, input=IDLE_WITH_CODE_IN_C + more_source, check=True)
    return path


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

    assert f"{pid} (a?[2Jb)" in table
    assert "Perl in /usr/bin/perl: only the interpreter's own functions are shown" in table
    assert "no flag names its code; to see the program's functions, use Devel::NYTProf" in table


@pytest.mark.parametrize(
    "name, flag", [("luajit", "LUAJIT_USE_PERFTOOLS"), ("dotnet", "DOTNET_PerfMapEnabled=1")]
)
def test_a_jit_is_told_its_flag_until_it_has_a_perf_map(idle, examine, scratch, name, flag):
    """The JIT is a stand-in, which has the real one's file name and some generated code."""
    pid = idle(build_idle_program(scratch / name))
    perf_map = Path(f"/tmp/perf-{pid}.map")

    def remedies():
        findings = examine(pid)
        return [findings[check][0]["remedy"] or "" for check in ("runtime", "generated code")]

    assert all(flag in remedy for remedy in remedies())
    try:
        perf_map.write_text("")
        assert not any(flag in remedy for remedy in remedies())
        os.chown(perf_map, 65534, 65534)
        assert all("chown" in remedy and flag not in remedy for remedy in remedies())
    finally:
        perf_map.unlink()


@pytest.mark.parametrize("function", ["scheduleWaitThread", "scheduleWaitThreads"])
def test_haskell_is_recognised_by_a_function_of_its_runtime(idle, examine, scratch, function):
    """The program is a stand-in, because GHC is too large to install for a test."""
    program = build_idle_program(scratch / "app", f"void {function}(void) {{}}")
    [runtime] = examine(idle(program))["runtime"]

    if function == "scheduleWaitThread":
        assert runtime["found"].startswith(f"Haskell in {program}: ")
        assert "-fexpose-internal-symbols" in runtime["remedy"]
    else:
        assert runtime["result"] == "absent"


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
