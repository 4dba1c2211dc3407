"""Default flags and real programs, beside JFR in the same run. Only make test-javas runs these."""
import math
import subprocess
import zipfile
from datetime import datetime

import pytest

from support.folded import assert_sampled_share
from support.java import (
    DEBIAN_HOME,
    TOMCAT_PATH,
    Jdk,
    find_impossible,
    flight_recorder_flags,
    hottest,
    is_whole_and_named,
    java_frames,
    java_only,
    read_flight_recording,
    share_of,
    tomcat_arguments,
    tomcat_load,
)

pytestmark = pytest.mark.statistical

CALLERS = r"^Known\.main;Known\.round;Known\.(heavy|light);Known\.middle;Known\.inner"


def test_at_default_flags_callers_are_as_good_as_in_jfr(jdk, classes, record, scratch):
    flags = [*flight_recorder_flags(scratch / "own.jfr"), "-Drounds=250000", "-cp", classes]
    profile = record(jdk.java, *flags, "Known").pprof
    samples = [
        sample
        for sample in profile.samples
        if [frame.name for frame in java_frames(sample)[:1]] == ["Known.main"]
    ]
    ours = java_only(samples)
    theirs = [names for _, names in read_flight_recording(scratch / "own.jfr")]
    theirs = [names for names in theirs if names[0] == "Known.main"]

    our_share = ours.share(ours.matching(CALLERS))
    their_share = sum("Known.inner" in names for names in theirs) / len(theirs)
    impossible = ours.share(java_only(each for each, _ in find_impossible(jdk, samples, classes)))
    split = ours.matching("heavy|light")
    print(
        f"figure: Java {jdk.release}: {our_share:.1%} under all callers, JFR {their_share:.1%}; "
        f"{ours.share(ours.matching('leaf')):.1%} with the leaf; "
        f"{split.share(split.matching('heavy')):.1%} heavy; {impossible:.2%} impossible"
    )
    error = math.sqrt(max(our_share * (1 - our_share), 0) / len(theirs))
    assert our_share >= their_share - max(0.01, 5 * error) and impossible < 0.01
    count = ours.share(split) * sum(sample.values[0] for sample in samples)
    assert_sampled_share(split.share(split.matching("heavy")), 0.75, count)


def assert_whole_and_possible(jdk, name, samples, class_path="."):
    whole = share_of(samples, is_whole_and_named)
    wrong = find_impossible(jdk, samples, class_path)
    impossible = sum(each.values[0] for each, _ in wrong) / sum(each.values[0] for each in samples)

    print(f"figure: {name}: {whole:.2%} whole and named, {impossible:.2%} impossible")
    assert whole >= 0.98, java_only(each for each in samples if not is_whole_and_named(each))
    assert impossible < 0.01, sorted({(a.name, a.line, b.name) for _, (a, b) in wrong})[:20]


def assert_hottest_agree(name, samples, recorded):
    """These profiles are flat, so chance decides the order. The ten's total share is steadier."""
    # JFR takes only samples in Java code, and takes fewer.
    in_java = [sample for sample in samples if sample.frames[0].mapping == "[java]"]
    stacks = [([f.name for f in java_frames(sample)], sample.values[0]) for sample in in_java]
    ten, theirs = hottest(stacks, 10), hottest(((names, 1) for names in recorded), None)
    our_share, their_share = sum(ten.values()), sum(theirs.get(name, 0) for name in ten)

    print(
        f"figure: {name}: our ten hottest have {our_share:.1%} here and {their_share:.1%} of JFR's "
        f"{len(recorded)} samples, and {len(ten.keys() & set(list(theirs)[:10]))} are in its ten"
    )
    for method, share in ten.items():
        print(f"  {share:.1%} here, {theirs.get(method, 0):.1%} there: {method}")
    assert our_share / 2 < their_share < our_share * 2


@pytest.fixture(scope="module")
def newest():
    return Jdk("25")


def test_javac_on_its_own_source(newest, start_recorder, scratch):
    with zipfile.ZipFile(newest.home / "lib/src.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith("jdk.compiler/")]
        archive.extractall(scratch, names)

    flags = [f"-J{flag}" for flag in flight_recorder_flags(scratch / "own.jfr", "5ms")]
    module = ["--patch-module", f"jdk.compiler={scratch}/jdk.compiler", "-d", scratch / "classes"]
    sources = [scratch / name for name in names if name.endswith(".java")]
    recorder = start_recorder("-F", 499, "--", newest.javac, *flags, "-nowarn", *module, *sources)

    samples = recorder.finish().pprof.samples
    assert_whole_and_possible(newest, "javac", samples)
    theirs = [names for _, names in read_flight_recording(scratch / "own.jfr")]
    assert_hottest_agree("javac", samples, theirs)


def test_tomcat_under_load(start, start_recorder, scratch):
    jdk = Jdk(str(DEBIAN_HOME))
    flags = [*flight_recorder_flags(scratch / "own.jfr", "5ms"), "-Xlog:jfr+startup=off"]
    server = start(jdk.java, *flags, *tomcat_arguments(scratch), stdout=subprocess.PIPE, text=True)
    start(*tomcat_load(scratch, int(server.stdout.readline())))

    # Most of the first seconds go to the JIT compilers.
    with pytest.raises(subprocess.TimeoutExpired):
        server.wait(8)
    profile = start_recorder("-F", 499, "-p", server.pid, "-d", 8).finish().pprof
    server.terminate()
    server.wait()

    compiled_pages = next(scratch.glob("work/*/*/*"))
    examples = "/usr/share/tomcat10-examples/examples/WEB-INF/classes"
    class_path = f"{TOMCAT_PATH}:{compiled_pages}:{examples}"
    assert_whole_and_possible(jdk, "Tomcat", profile.samples, class_path)

    begin = profile.time / 1e9
    theirs = [
        names
        for time, names in read_flight_recording(scratch / "own.jfr")
        if 0 <= datetime.fromisoformat(time).timestamp() - begin <= profile.duration / 1e9
    ]
    assert_hottest_agree("Tomcat", profile.samples, theirs)
