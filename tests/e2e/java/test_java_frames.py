"""Java frames, in workloads whose true stacks are known."""
import re

import pytest

from support.folded import assert_sampled_share
from support.java import (
    DIAGNOSTIC,
    EXACT_LINES,
    WORKLOADS,
    find_impossible,
    java_frames,
    java_only,
    share_of,
)
from support.programs import run

pytestmark = pytest.mark.statistical

KNOWN = r"^Known\.main;Known\.round;Known\.(heavy|light);Known\.middle;Known\.inner;Known\.leaf$"
NO_INLINING = ["-XX:-Inline"]
TIERS = {
    "interpreter": ["-Xint", "-Dwarm=10"],
    "C1": ["-XX:TieredStopAtLevel=1", "-Dwarm=3000"],
    "C2": ["-Xbatch"],
}


def samples_of_main(pprof):
    """The launcher runs main on a second thread, which keeps the program's name."""
    return [sample for sample in pprof.samples if sample.labels["thread"] == "java"]


def line_with(comment):
    lines = (WORKLOADS / "Known.java").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(comment))


def has_right_lines(sample):
    frames = java_frames(sample)
    names = [frame.name.split(".")[-1] for frame in frames]
    if not re.search(KNOWN, ";".join(frame.name for frame in frames)):
        return False

    comments = [f"calls {names[2]}" if name == "round" else f"in {name}" for name in names]
    return [(f.file, f.line) for f in frames] == [("Known.java", line_with(c)) for c in comments]


@pytest.mark.parametrize("tier", TIERS)
def test_samples_have_exactly_their_frames_and_lines(jdk, start_java, start_recorder, tier):
    java = start_java(*EXACT_LINES, *TIERS[tier], "Known")
    samples = samples_of_main(start_recorder("-p", java.pid, "-d", 1).finish().pprof)
    stacks = java_only(samples)
    exact, lined = stacks.share(stacks.matching(KNOWN)), share_of(samples, has_right_lines)

    print(f"figure: Java {jdk.release}, {tier}: {exact:.2%} exact, {lined:.2%} with right lines")
    assert exact >= 0.98 and lined >= 0.95, stacks
    count = sum(sample.values[0] for sample in samples)
    assert_sampled_share(stacks.share(stacks.matching("heavy")), 0.75, count)


@pytest.mark.parametrize(
    "collector",
    ["UseG1GC", pytest.param("UseZGC", marks=pytest.mark.since_java(11)), "UseParallelGC"],
)
def test_callers_are_right_in_prologues_adapters_stubs_and_barriers(
    jdk, classes, start_java, start_recorder, collector
):
    interpreted = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Calls::interpreted"]
    flags = [*jdk.collector_flags(collector), "-Xmx64m", *NO_INLINING, *interpreted]
    java = start_java(*flags, "Calls")
    samples = samples_of_main(start_recorder("-p", java.pid, "-d", 1).finish().pprof)

    wrong = find_impossible(jdk, samples, classes)
    stacks = java_only(samples)
    whole = stacks.share(stacks.matching(r"^Calls\.main").without(r"\["))
    impossible = stacks.share(java_only(sample for sample, _ in wrong))
    print(f"figure: Java {jdk.release}, {collector}: {whole:.2%} whole, {impossible:.2%} wrong")
    assert whole >= 0.98, stacks.matching(r"\[")
    assert impossible < 0.01, [pair for _, pair in wrong]
    assert any(
        re.match("[iv]table", callee.name) and caller.name == "Calls.dispatch"
        for sample in samples
        for callee, caller in zip(sample.frames, sample.frames[1:])
    )


@pytest.mark.parametrize("flags", [["-Xint"], ["-Xbatch"]], ids=["interpreted", "compiled"])
def test_java_and_native_code_call_each_other(jdk, start_java, start_recorder, workload, flags):
    headers = [f"-I{jdk.home / 'include' / part}" for part in ("", "linux")]
    library = workload("java/native.c", "-shared", "-fPIC", *headers, name="libnative.so")
    java = start_java(*flags, "Native", library)

    profile = start_recorder("-p", java.pid, "-d", "500ms").finish().folded.under("JavaMain")
    chain = (
        r";start_thread;.*;Native\.main;Native\.enter;Java_Native_enter;jni_CallStaticVoidMethod"
        r";.*;Native\.callBack;Native\.spin;Java_Native_spin"
    )
    assert profile.share(profile.matching(chain)) >= 0.95, profile
    profile.assert_whole(0.98)


@pytest.mark.since_java(22)
def test_an_upcall_has_the_native_frames_that_made_it(start_java, start_recorder):
    java = start_java("--enable-native-access=ALL-UNNAMED", "Upcall")
    profile = start_recorder("-p", java.pid, "-d", 1).finish().folded

    profile.assert_whole(0.98)
    assert profile.matching(r";Upcall\.main;.*qsort.*;upcall_stub;UpcallLinker::on_").stacks


def test_a_call_without_a_record_is_not_put_in_another_inlined_method(start_java, start_recorder):
    apart = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Unrecorded::apart"]
    java = start_java("-Xbatch", *apart, "Unrecorded")
    profile = start_recorder("-p", java.pid, "-d", "500ms").finish().folded

    copying = profile.matching(r"Unrecorded\.main;.*Stub")
    assert profile.share(copying) > 0.5 and not copying.matching("cheap").stacks, profile


def as_the_jvm_sees_them(said):
    stacks = {}
    for thread, name, file, line in map(str.split, said):
        steady_name = re.sub(r"\$\$Lambda[$/][\w/]+", "$$Lambda", name)
        has_source = file.endswith(".java")
        frame = steady_name, file if has_source else "", max(int(line), 0) if has_source else 0
        stacks.setdefault(thread, []).insert(0, frame)
    return stacks


@pytest.mark.parametrize("flags", [["-Xint"], ["-Xbatch"]], ids=["interpreted", "compiled"])
def test_a_thread_that_parked_earlier_has_the_stack_that_the_jvm_reports(
    start_java, start_recorder, flags
):
    java = start_java(DIAGNOSTIC, "-XX:+ShowHiddenFrames", *flags, "Parked")
    expected = as_the_jvm_sees_them(java.said)
    recording = start_recorder("-p", java.pid, "-t", "wall", "-d", "300ms").finish()

    assert len(expected["deep"]) > 600 and "Parked.größe" in str(expected["deep"])
    assert ("Parked$$Lambda.run", "", 0) in expected["deep"]
    for thread, stack in expected.items():
        samples = [each for each in recording.pprof.samples if each.labels["thread"] == thread]
        found = {tuple((f.name, f.file, f.line) for f in java_frames(each)) for each in samples}
        assert found == {tuple(stack)}
    recording.folded.assert_whole(1)


@pytest.mark.parametrize(
    "flags",
    [
        ["-Xint", "-XX:+UseParallelGC"],
        ["-Xbatch", "-XX:+UseG1GC", "-XX:ReservedCodeCacheSize=4m"],
        pytest.param(
            ["-Xbatch", "-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"],
            marks=pytest.mark.since_java(11),
        ),
    ],
    ids=["interpreted", "G1", "ZGC"],
)
def test_a_class_never_gets_the_name_of_one_that_was_unloaded(start_java, start_recorder, flags):
    java = start_java(*flags, "-Xmx64m", "Churn")
    profile = start_recorder("-p", java.pid, "-d", 1.5).finish().pprof

    # Java 8 does not tell the kernel its threads' names, so there only the id tells them apart.
    classes_by_thread = {}
    for sample in profile.samples:
        for frame in java_frames(sample):
            for name in re.findall(r"^Churn\$(C\d+)\.(?:run|spin)", frame.name):
                classes_by_thread.setdefault(sample.labels["tid"], set()).add(name)
                assert sample.labels["thread"] in (name, "java")

    assert all(len(names) == 1 for names in classes_by_thread.values())
    assert len(set.union(*classes_by_thread.values())) == len(classes_by_thread) > 3


def write_recompiled(path, count=1000):
    """Methods of one shape are compiled, replaced and freed in turn. Only callerN calls calleeN."""
    methods = "".join(
        f"static int callee{n}(int x) {{ for (int i = 0; i < 200; i++) x = x * 31 ^ x >>> 3; "
        f"return x; }} static void caller{n}() {{ for (int i = 0; i < 8000; i++) "
        f"sink += callee{n}(sink + i); System.gc(); }}\n"
        for n in range(count)
    )
    calls = "".join(f"caller{n}(); " for n in range(count))
    path.write_text(
        f"public class Recompiled {{ static int sink; {methods} static void all() {{ {calls} }} "
        'public static void main(String[] none) { System.out.println("ready"); for (;;) all(); } }'
    )


@pytest.mark.parametrize(
    "pressure",
    [
        ["ReservedCodeCacheSize=6m"],
        pytest.param(
            ["SweeperThreshold=0.00001", "-SegmentedCodeCache"], marks=pytest.mark.since_java(17)
        ),
    ],
    ids=["small cache", "eager sweeper"],
)
def test_code_never_gets_the_name_of_what_had_its_place(
    jdk, start_java, start_recorder, scratch, pressure
):
    write_recompiled(scratch / "Recompiled.java")
    run(jdk.javac, scratch / "Recompiled.java", check=True)
    flags = ["-XX:+UseSerialGC", "-Xmx16m", "-Xbatch", *(f"-XX:{each}" for each in pressure)]
    flags += ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Recompiled::caller*"]

    java = start_java(*flags, "-cp", scratch, "Recompiled")
    folded = start_recorder("-p", java.pid, "-d", 1).finish().folded
    lines = "\n".join(stack for stack, _ in folded.stacks)
    pairs = re.findall(r"caller(\d+);Recompiled\.callee(\d+)", lines)
    assert len(set(pairs)) > 3
    assert not [(caller, callee) for caller, callee in pairs if caller != callee]


def test_a_jvm_that_was_running_has_names_from_its_first_sample(start_java, start_recorder):
    # Without counters, nothing but an earlier reading shows that no class has just been replaced.
    java = start_java("-XX:-UsePerfData", *TIERS["interpreter"], "Known")
    folded = start_recorder("-p", java.pid, "-d", "200ms").finish().folded
    assert folded.matching(r"Known\.leaf").stacks and not folded.matching("unknown Java").stacks
