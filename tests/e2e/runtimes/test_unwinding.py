"""Real compilers and libraries that generate code, or make stacks of their own."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.java import DEBIAN_HOME, Jdk
from support.programs import run, wait_until
from support.workloads import SOURCES, conda_environment, conda_python


@pytest.mark.statistical
@pytest.mark.parametrize("keeps, link", [("+", ";"), ("-", ";[inferred];")])
def test_an_unsupported_jvm_keeps_its_callers(start, start_recorder, scratch, request, keeps, link):
    jdk = Jdk(str(DEBIAN_HOME))
    run(jdk.javac, "-d", scratch, SOURCES / "Callers.java", check=True)
    compiled = "Callers,java/util/concurrent/locks/LockSupport,jdk/internal/misc/Unsafe"
    commands = ["quiet", "dontinline,*::*", "exclude,Callers::main"]
    java = start(
        *jdk.as_unsupported(scratch),
        jdk.java,
        f"-XX:{keeps}PreserveFramePointer",
        *["-Xcomp", "-XX:TieredStopAtLevel=1", f"-XX:CompileOnly={compiled}"],
        *[f"-XX:CompileCommand={command}" for command in commands],
        *["-cp", scratch, "Callers"],
        stdout=subprocess.PIPE,
    )
    request.addfinalizer(lambda: Path(f"/tmp/perf-{java.pid}.map").unlink(missing_ok=True))
    assert java.stdout.readline() == b"warm\n"
    run("jcmd", java.pid, "Compiler.perfmap", check=True)

    profile = start_recorder("-p", java.pid, "-t", "offcpu", "-d", "500ms").finish().folded
    parked = profile.matching("Unsafe_Park")
    names = [f"int Callers.{name}(int)" for name in ("outer", "middle", "inner")]
    assert parked.share(parked.under(link.join(["Interpreter", *names]))) > 0.95, parked


@pytest.mark.statistical
def test_numbas_calls_into_a_library_are_whole(start, start_recorder):
    python = conda_python("numba", "python=3.12", "numba=0.68")
    target = start(python, SOURCES / "python/compiled.py", stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"compiled\n"

    profile = start_recorder("-p", target.pid, "-d", "1s").finish().folded
    profile.assert_whole()
    in_library = profile.matching(r";drive;.*;call_cfunc[^;]*;.*\[anonymous code\];\w")
    assert profile.share(in_library) > 0.5, profile


@pytest.mark.statistical
def test_a_boost_fiber_is_whole_from_its_own_start(record, workload):
    profile = record(workload("fiber.cc", "-lboost_context"), 1).folded
    profile.assert_whole()
    on_fiber = profile.matching("^fiber;make_fcontext;.*;on_fiber;spin")
    assert profile.share(on_fiber) == pytest.approx(0.5, abs=0.1), profile


@pytest.mark.statistical
def test_a_ruby_fiber_is_whole_from_its_null_return_address(record):
    script = "Fiber.new { 10_000_000.times { |number| number.to_s } }.resume"
    profile = record("ruby", "-e", script).folded
    profile.assert_whole()
    assert profile.share(profile.without(";__libc_start_main")) > 0.5, profile


@pytest.fixture(scope="module")
def effects(prefix):
    # Its dependencies are a gigabyte of C compiler, and Debian's will do.
    ocaml = conda_environment("ocaml-5", "--no-deps", "ocaml=5.3")
    folder = prefix / "ocaml"
    folder.mkdir()
    shutil.copy(SOURCES / "effects.ml", folder)

    environment = {"PATH": f"{ocaml}/bin:{os.defpath}", "OCAMLLIB": f"{ocaml}/lib/ocaml"}
    command = "ocamlopt -g -I +unix unix.cmxa effects.ml -o effects".split()
    result = run(*command, cwd=folder, env=environment)
    assert result.returncode == 0, result.stderr
    return folder / "effects"


IN_FIBER = r"^effects;_start;.*;main;.*;camlEffects\.outer_\d+;caml_runstack;.*Effects\.inner_\d+;"


@pytest.mark.statistical
def test_ocaml_is_whole_through_fibers_c_calls_and_its_collector(start, start_daemon, effects):
    daemon = start_daemon("--hz", 997, "--pid", start(effects, "spin").pid)
    wait_until(lambda: daemon.status()["finished_in_bpf"] > 300, "BPF has the rules")

    profile = daemon.folded("seconds=1")
    profile.assert_whole(0.98)
    for callee in "caml_call_gc", "caml_hash":
        assert profile.share(profile.matching(f"{IN_FIBER}.*{callee}")) > 0.05, profile


def test_a_blocked_ocaml_thread_is_whole(start, start_recorder, effects):
    target = start(effects, "sleep")
    wait_until(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text(), "it sleeps")
    profile = start_recorder("-p", target.pid, "-t", "offcpu", "-d", "200ms").finish().folded
    assert profile.stacks and not profile.without(f"{IN_FIBER}.*caml_c_call;").stacks, profile
