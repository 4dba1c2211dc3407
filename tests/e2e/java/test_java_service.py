"""A JVM as an operator meets it: through the daemon, in every type, and when unsupported."""
import re

import pytest

from support.java import EXACT_LINES, java_only
from support.programs import run, wait_until

CHAIN = r"Known\.main;Known\.round;Known\.(heavy|light)"


@pytest.mark.statistical
def test_the_daemon_finds_a_jvm_in_a_container(jdk, start_java, start_daemon):
    daemon = start_daemon("--hz", 499)
    container = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    start_java(*EXACT_LINES, "Known", wrapper=container)

    profile = daemon.folded("seconds=1&frames=managed").of("java")
    assert profile.share(profile.matching(f"^java;{CHAIN}")) > 0.9, profile

    (entry,) = [each for each in daemon.status()["interpreters"] if each["language"] == "Java"]
    assert entry["version"] == jdk.release and entry["path"].endswith("libjvm.so")

    # Once its stepper is loaded, BPF needs no help.
    def share_finished_in_bpf():
        before, _, after = daemon.status(), daemon.folded("seconds=0.3"), daemon.status()
        return (after["finished_in_bpf"] - before["finished_in_bpf"]) / (
            after["captures"] - before["captures"]
        )

    wait_until(lambda: share_finished_in_bpf() > 0.95, "BPF finishes the stacks")
    assert "refused" not in daemon.log


@pytest.mark.statistical
def test_names_outlive_a_short_jvm_whose_own_threads_have_native_stacks(jdk, classes, record):
    recording = record(jdk.java, *EXACT_LINES, "-Drounds=30000", "-cp", classes, "Known")

    recording.folded.assert_whole(0.98)
    stacks = java_only(recording.pprof.samples).matching("Known")
    assert stacks.share(stacks.matching(f"^{CHAIN}")) > 0.95, stacks
    assert recording.folded.matching(r";start_thread;.*;CompileBroker::compiler_thread_loop").stacks


@pytest.mark.statistical
def test_a_wait_that_ends_only_at_the_exit_has_its_names(jdk, classes, start_recorder):
    recorder = start_recorder("-t", "wall", "--", jdk.java, "-cp", classes, "Brief")

    assert recorder.finish().folded.matching(r"Thread\.run;.*Brief\.parkForGood;").seconds > 1.2


@pytest.mark.statistical
def test_every_type_of_profile_has_java_frames(jdk, start_java, smolder, scratch):
    java = start_java("-Xmx64m", "-XX:+UseParallelGC", "Churn")
    # The collector takes about 1% of a CPU, which is too few samples at the default rate.
    types = "--hz 997 -t cpu -t offcpu -t wakeup -e context-switches".split()
    run(smolder, "record", "-p", java.pid, "-d", 2, *types, "-o", scratch / "x.folded", check=True)
    text = {path.suffixes[0][1:]: path.read_text() for path in scratch.glob("x.*.folded")}

    assert re.search(r"Churn\$C\d+\.spin", text["cpu"])
    assert re.search(r"^java;\w+;start_thread;.*(ParallelCompact|PSPar|GCTask)", text["cpu"], re.M)
    assert re.search(r"Churn\.main;Churn\.runCopy;java\.lang\.Thread\.join;.*futex", text["offcpu"])
    assert re.search(r"\[woken by\].*Churn\.main", text["wakeup"])
    assert "Churn.main" in text["context-switches"]


def test_a_probes_stack_has_java_frames(jdk, start_java, smolder, scratch):
    java = start_java("Churn")
    probe = ["--probe", f"u:JVM_GC (path:{jdk.library})", "-o", scratch / "x.folded"]
    run(smolder, "record", "-p", java.pid, "-d", 1, *probe, check=True)

    stacks = (scratch / "x.folded").read_text()
    assert ";Churn.main;java.lang.System.gc;java.lang.Runtime.gc;" in stacks


@pytest.mark.statistical
def test_an_unknown_version_is_marked_counted_and_reported_once(
    jdk, start_java, start_daemon, scratch
):
    wrapper = jdk.as_unsupported(scratch)
    javas = [start_java("-Dwarm=3000", "Known", wrapper=wrapper) for _ in range(2)]
    daemon = start_daemon("--hz", 499, *(f"--pid={java.pid}" for java in javas))

    profile = daemon.folded("seconds=1")
    generated = profile.matching(r"\[anonymous code\]")
    assert profile.share(generated) > 0.5 and not profile.matching("Known").stacks
    assert not generated.without(r"^java;\[truncated: unreadable Java frame\];").stacks
    assert daemon.status()["incidents"]["unknown Java version"] > 0
    assert len(re.findall(r"is Java 99.*Java 8 to 25 are supported", daemon.log)) == 1
