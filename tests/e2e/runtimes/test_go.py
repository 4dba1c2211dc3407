"""Go programs, with and without cgo and symbols."""
import pytest

from support.debug_files import line_of
from support.workloads import SOURCES, compile_go


@pytest.fixture(scope="module")
def build_go(prefix):
    def build(cgo, *flags):
        output = prefix / "go-programs" / "".join(filter(str.isalnum, f"{cgo}{flags}")) / "chain"
        return compile_go(".", output, prefix, cgo, *flags)

    return build


GO_FLAGS = [[], ["-ldflags=-s -w"], ["-buildmode=pie", "-ldflags=-s -w"]]


@pytest.mark.statistical
@pytest.mark.parametrize("cgo", [0, 1])
@pytest.mark.parametrize("flags", GO_FLAGS, ids=str)
def test_go_is_whole_with_names_lines_and_inlines(record, build_go, cgo, flags):
    recording = record(build_go(cgo, *flags), 0.7, "spin")
    profile = recording.folded
    profile.assert_whole()
    chain = profile.under(
        "runtime.goexit", "runtime.main", "main.main", "main.a", "main.b", "main.spin"
    )
    assert profile.share(chain) > 0.9, profile

    source = SOURCES / "go/main.go"
    inlined = [
        sample.frames for sample in recording.pprof.samples if sample.frames[0].name == "main.step"
    ]
    assert {
        (frames[0].file, frames[0].line, frames[1].name, frames[1].line) for frames in inlined
    } == {(str(source), line_of("hot line", source), "main.spin", line_of("= step(", source))}


@pytest.mark.statistical
@pytest.mark.parametrize("flags", GO_FLAGS[:2], ids=str)
def test_c_called_from_go_stands_on_its_go_frames(record, build_go, flags):
    profile = record(build_go(1, *flags), 3, "c").folded.with_stacks
    profile.assert_whole()
    assert (
        profile.share(profile.matching(r";main\.main;main\.a;main\.b;main\.callC;.*asmcgocall;"))
        > 0.9
    )
    assert flags or profile.share(profile.under("spin_in_c")) > 0.9


@pytest.mark.statistical
def test_gos_collector_and_scheduler_are_whole(record, build_go):
    profile = record(build_go(0, "-ldflags=-s -w"), 3, "garbage").folded
    profile.assert_whole()
    assert profile.matching(r"runtime\.goexit;.*runtime\.systemstack;.*runtime\.gcDrain").stacks
