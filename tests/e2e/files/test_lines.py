"""flamegraph --lines."""
import pytest

from support.folded import Folded
from support.synthetic import Place, Writer
from support.workloads import SOURCES


def at(name, line):
    return Place(name, "/bin/app", "/src/app.c", line)


@pytest.fixture
def profile(save):
    writer = Writer(["n/count"]).add([at("main", 3), at("parse", 10)], 6)
    writer.add([at("main", 3), at("parse", 12)], 3)
    return save(writer.add([at("main", 4), Place("memcpy", "/lib/libc.so.6")], 1))


def test_each_line_has_its_own_row_and_code_with_no_line_keeps_its_name(flamegraph, profile):
    table = flamegraph("top", profile, "--lines", check=True).stdout.splitlines()
    rows = [line.split(maxsplit=5) for line in table if "%" in line and line[0] != "#"]
    assert {row[5]: (row[0], row[1]) for row in rows} == {
        "parse app.c:10": ("60.00%", "60.00%"),
        "parse app.c:12": ("30.00%", "30.00%"),
        "memcpy": ("10.00%", "10.00%"),
        "main app.c:3": ("0.00%", "90.00%"),
        "main app.c:4": ("0.00%", "10.00%"),
    }


def test_filters_match_the_name_without_its_line(fold, profile):
    assert sorted(fold(profile, "--lines", "--focus", "^parse$").splitlines()) == [
        "main app.c:3;parse app.c:10 6",
        "main app.c:3;parse app.c:12 3",
    ]


def test_inlined_functions_have_their_own_lines(start_recorder, workload, fold):
    recorder = start_recorder("--", workload("inlined.c", "-g"), "0.2")
    recording = recorder.finish()
    source = (SOURCES / "inlined.c").read_text().splitlines()
    marks = {"outer": "calls middle", "middle": "calls inner", "inner": "hot line"}
    chain = ";".join(
        f"{name} inlined.c:{number}"
        for name, mark in marks.items()
        for number, text in enumerate(source, 1)
        if mark in text
    )

    split = Folded.parse(fold(recorder.pprof_path, "--lines"))
    assert split.seconds == pytest.approx(recording.folded.seconds)
    assert split.matching(f"{chain}$").seconds > 0


def test_a_profile_with_no_lines_is_shown_whole_and_says_so(flamegraph, save):
    result = flamegraph(save("main;parse 6\n"), "--lines", "--format", "folded", check=True)
    assert result.stdout == "main;parse 6\n" and "no source lines" in result.stderr


@pytest.mark.parametrize("name", ["out.pb.gz", "out.html"])
def test_formats_that_have_lines_already_are_refused(flamegraph, profile, scratch, name):
    result = flamegraph(profile, "--lines", "-o", scratch / name)
    assert result.returncode == 2 and "always has source lines" in result.stderr
    assert not (scratch / name).exists()
