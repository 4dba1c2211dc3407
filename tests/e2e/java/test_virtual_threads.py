"""A mounted virtual thread's outer frames lie in the heap, where a collector moves them."""

import pytest

from support.java import EXACT_LINES, java_only
from support.programs import wait_until

pytestmark = pytest.mark.since_java(21)

RIGHT = (
    r"^java\.util\.concurrent\.ForkJoinWorkerThread\.run;[^[]*Continuation\.run;"
    r"((?!Virtual\.)[^;[]*;)+"
    r"Virtual\.(first(;Virtual\.descend){20}|second(;Virtual\.climb){150});Virtual\.work;"
)

# Java 21 has both kinds of ZGC, and later versions ignore the choice.
CONCURRENT = {
    "ZGC": ["-XX:+UseZGC"],
    "generational": ["-XX:+UseZGC", "-XX:+IgnoreUnrecognizedVMOptions", "-XX:+ZGenerational"],
    "Shenandoah": ["-XX:+UseShenandoahGC"],
}
PAUSING = {"G1": ["-XX:+UseG1GC"], "Parallel": ["-XX:+UseParallelGC", "-XX:-UseCompressedOops"]}
SETTINGS = {"interpreted": ["-Xint"], **PAUSING, **CONCURRENT}


@pytest.fixture
def measure(jdk, start_java, start_daemon):
    """Returns the share of the spinning stacks that is right. The rest must be marked."""

    def measure_one(setting, *arguments):
        quiet = "-Xlog:disable"
        java = start_java(*EXACT_LINES, quiet, "-Xmx64m", *SETTINGS[setting], "Virtual", *arguments)
        daemon = start_daemon("--hz", 997, "--pid", java.pid)

        # Only BPF can read the frames that are in the heap, so its stepper has to be loaded.
        def is_whole():
            return daemon.folded("seconds=0.2").matching(r"Virtual\.second;.*Virtual\.spin").stacks

        wait_until(is_whole, "BPF unwinds the stacks")
        spinning = java_only(daemon.pprof("seconds=1").samples).matching(r"Virtual\.spin")
        right = spinning.matching(RIGHT)
        marked = spinning.matching(r"^\[truncated: [^;]*;(Virtual\.(?!first|second)|java|jdk)")

        print(f"figure: Java {jdk.release}, {setting}: {spinning.share(right):.2%} are exact")
        assert not set(spinning.stacks) - {*right.stacks, *marked.stacks}
        assert right.matching("first").stacks and right.matching("second").stacks
        return spinning.share(right)

    return measure_one


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_mounted_virtual_thread_has_all_of_its_own_frames(measure, setting):
    assert measure(setting) >= 0.98


@pytest.mark.parametrize("setting", ["ZGC", "generational"])
def test_one_in_native_code_keeps_its_frames_while_they_are_moved(measure, setting):
    assert measure(setting, "native") >= 0.98


@pytest.mark.parametrize("setting", PAUSING)
def test_one_that_runs_on_through_a_pause_is_marked(measure, setting):
    # The JVM spends about half of its time in pauses.
    assert measure(setting, "native") < 0.9


def test_one_in_native_code_is_right_or_marked_under_shenandoah(measure):
    assert measure("Shenandoah", "native") > 0.5


@pytest.mark.parametrize("arguments", [[], ["monitor"]], ids=["yield", "monitor"])
@pytest.mark.parametrize("mode", ["-Xmixed", "-Xint"])
def test_one_that_is_being_unmounted_has_no_frame_twice(start_java, start_daemon, mode, arguments):
    java = start_java(*EXACT_LINES, mode, "Yielding", *arguments)
    daemon = start_daemon("--hz", 997, "--pid", java.pid)
    outer = r"Yielding\.run(;Yielding\.descend){150};Yielding\.first"

    wait_until(lambda: daemon.folded("seconds=0.2").matching(outer).stacks, "BPF unwinds")
    mounted = java_only(daemon.pprof("seconds=2").samples).matching(r"Yielding\.")
    whole = mounted.without(r"\[truncated: ")

    print(f"figure: {mounted.share(whole):.2%} of {mounted.seconds:.2f} s is whole")
    assert whole.stacks
    assert not whole.without(outer).stacks
    assert not whole.matching(r"Yielding\.first.*;([^;]+)(;.*)?;\1(;|$)").stacks
    assert not whole.matching(r"Yielding\.first.*Yielding\.(run|descend|first)").stacks
