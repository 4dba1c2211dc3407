"""flamegraph's diff, fuse and top, and the formats that only other programs read."""
import json
import re
from xml.etree import ElementTree

import pytest

from support.pprof import Profile
from support.programs import run
from support.synthetic import Place, Writer, field

BASE = "main;parse 60\nmain;render;old 30\nmain;render 10\n"
DOUBLED = "main;parse 120\nmain;render;old 60\nmain;render 20\n"
TRIMMED = "main;parse 60\nmain;render 10\n"


def changes(result):
    """By function, the change in self and in total."""
    assert result.returncode in (0, 3), result.stderr
    rows = [line.split() for line in result.stdout.splitlines() if not line.startswith("#")]
    return {row[8]: (row[2], row[6]) for row in rows[1:]}


def test_a_difference_is_zero_when_nothing_changed(flamegraph, save):
    base, doubled = save(BASE), save(DOUBLED)
    assert set(changes(flamegraph("diff", base, base)).values()) == {("0", "0")}
    assert set(changes(flamegraph("diff", base, doubled, "--normalize")).values()) == {("0", "0")}
    assert changes(flamegraph("diff", base, doubled))["render"] == ("+10", "+40")


def test_removed_code_stays_in_every_format(flamegraph, fold, save, scratch):
    arguments = "diff", save(BASE), save(TRIMMED)
    assert changes(flamegraph(*arguments))["old"] == ("-30", "-30")
    assert "main;render;old 30 0\n" in fold(*arguments)
    assert "<title>old (0, 0.00%; base 30)" in flamegraph(*arguments, "--format", "svg").stdout

    sides = json.loads(flamegraph(*arguments, "--format", "json").stdout)["profiles"]
    assert [sum(side["weights"]) for side in sides] == [70, 100]

    flamegraph(*arguments, "-o", scratch / "change.pb.gz", check=True)
    assert re.search(
        r"-30 .* old", run("go", "tool", "pprof", "-top", scratch / "change.pb.gz").stdout
    )


def test_a_new_build_at_a_new_path_is_the_same_code(flamegraph, save):
    old, new = (
        Writer(["n/count"]).add([Place("main", path)], 5) for path in ("/v1/app", "/v2/app")
    )
    assert changes(flamegraph("diff", save(old), save(new))) == {"main": ("0", "0")}


@pytest.mark.parametrize(
    "new, threshold, culprit",
    [
        (DOUBLED, "0%", None),
        ("main;parse 65\nmain;render;old 25\nmain;render 10\n", "5%", None),
        (
            "main;parse 66\nmain;render;old 24\nmain;render 10\n",
            "5%",
            "+6.00 points of self share: parse",
        ),
        ("main;parse 54\nmain;render;old 33\nmain;render 13\n", "5", "of total share: render"),
        ("main;parse 60\nmain;render;old 20\nmain;render 20\n", "9.5%", "of self share: render"),
    ],
)
def test_the_gate_trips_when_a_share_grows(flamegraph, save, scratch, new, threshold, culprit):
    page = scratch / "change.html"
    result = flamegraph("diff", save(BASE), save(new), "--fail-over", threshold, "-o", page)
    assert result.returncode == (3 if culprit else 0) and page.exists()
    assert not culprit or culprit in result.stderr


def test_a_function_that_shares_its_name_with_the_process_is_compared(flamegraph, save):
    base, new = (
        save(Writer(["n/count"]).add("run sort", own, comm="sort").add("run", 50, comm="sort"))
        for own in (50, 150)
    )
    result = flamegraph("diff", base, new, "--fail-over", "5%")
    assert changes(result) == {"sort": ("+100", "+100"), "run": ("0", "+100")}
    assert result.returncode == 3 and "self share: sort" in result.stderr


def test_a_process_matches_the_root_of_folded_text(fold, save):
    labelled = save(Writer(["n/count"]).add("run sort", 2, comm="sort"))
    assert fold("diff", save("sort;run;sort 1\n"), labelled) == "sort;run;sort 1 2\n"
    assert fold("diff", labelled, save("sort;run;sort 1\n")) == "sort;run;sort 2 1\n"


def test_the_gate_does_not_pass_an_empty_profile(flamegraph, save):
    result = flamegraph("diff", save(BASE), save("main 0\n"), "--fail-over", "5%")
    assert result.returncode == 1 and "NEW has no samples" in result.stderr


def test_fusing_converts_times_and_never_adds_bytes(fold, refusal, flamegraph, save, scratch):
    files = [
        save(Writer(["cpu/nanoseconds"]).add("main work", 1)),
        save(Writer(["offcpu/microseconds"]).add("main work", 2)),
        save(Writer(["samples/count"], period=("gpu/milliseconds", 10)).add("main work", 3)),
    ]
    assert fold("fuse", *files) == "main;work 30002001\n"
    assert fold("fuse", files[0], save("main;work 4\n"), "--unit", "us") == "main;work 4001\n"

    flamegraph("fuse", *files, "-o", scratch / "fused.pb.gz", check=True)
    fused = Profile((scratch / "fused.pb.gz").read_bytes())
    assert fused.label_values("source") == {"cpu", "offcpu", "gpu"}

    heap = save(Writer(["space/bytes"]).add("main work", 4096))
    assert "bytes cannot be added" in refusal("fuse", files[0], heap, "--format", "folded")
    assert "cannot merge" in refusal(files[0], heap) and "fuse" in refusal(*files[:2])
    assert "--unit" in refusal("diff", files[0], save(BASE))


@pytest.mark.parametrize("command", [[], ["fuse"]])
def test_a_stored_window_is_not_added_to_its_rollup(fold, scratch, command):
    rollup, part = scratch / "1-3.1-2.60s.pb.zst", scratch / "1-2.1-1.0s.pb.zst"
    rollup.write_text("main 3\n")
    part.write_text("main 1\n")
    assert fold(*command, part, rollup) == "main 3\n"


def test_focus_and_ignore_choose_stacks(fold, save):
    assert fold(save(BASE), "--focus", "^ren", "--ignore", "old|new") == "main;render 10\n"
    labelled = save(Writer().add("a", 1, comm="web").add("a", 2, comm="db"))
    assert fold(labelled, "--focus", "web") == "web;a 1\n"


def test_top_lists_the_hot_functions_of_all_files(flamegraph, save):
    lines = flamegraph("top", save(BASE), save(TRIMMED)).stdout.splitlines()
    first = next(line for line in lines if "%" in line and not line.startswith("#")).split()
    assert (first[0], first[-1]) == ("70.59%", "parse")


@pytest.mark.parametrize("name", ["text", "svg"])
def test_kernel_threads_are_left_out_of_waiting_unless_asked(flamegraph, save, name):
    waits = (
        Writer(["offcpu/nanoseconds"]).add("idle", 9, service="kernel").add("lock", 1, service="db")
    )
    usual = flamegraph(save(waits), "--format", name).stdout
    assert "idle" not in usual and "lock" in usual and "kernel threads left out" in usual
    assert "idle" in flamegraph(save(waits), "--format", name, "--kernel-threads").stdout


def test_a_merged_file_keeps_its_gaps_and_claims_no_quality(flamegraph, save, scratch):
    first, second = Writer().add("a", 1), Writer().add("a", 2)
    first.parts += [field(9, 60 * 10**9), field(10, 60 * 10**9)]
    second.parts += [field(9, 300 * 10**9), field(10, 60 * 10**9)]
    flamegraph(save(first), save(second), "-o", scratch / "both.pb.gz", check=True)

    table = flamegraph("top", scratch / "both.pb.gz").stdout
    assert "no data from 1970-01-01T00:02:00Z to 1970-01-01T00:05:00Z" in table
    assert "nothing lost" not in table


def test_svg_and_speedscope_hold_names_as_text_and_the_total(flamegraph, save):
    names = ["<module>", 'a&b"\\]]>', "\033[2J\uffff"]
    path = save(Writer().add(names, 3000).add(names[:1], 1000))

    picture = ElementTree.fromstring(flamegraph(path, "--format", "svg", "--title", "<&>").stdout)
    boxes = picture.findall("{*}g")
    assert [box[0].text.rsplit(" (")[0] for box in boxes] == ["all", *names[:2], "?[2J?"]
    assert float(boxes[2][1].get("width")) == pytest.approx(0.75 * 1180, abs=1)
    assert picture.find("{*}text").text == "<&>" and picture.find(".//{*}script") is None

    document = json.loads(flamegraph(path, "--format", "json").stdout)
    (profile,), frames = document["profiles"], document["shared"]["frames"]
    assert [frames[index]["name"] for index in profile["samples"][1]] == names
    assert (profile["unit"], profile["weights"], profile["endValue"]) == (
        "nanoseconds",
        [1000, 3000],
        4000,
    )


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["diff", "x"], "give two profiles"),
        (["diff", "-", "-"], "only once"),
        (["diff", "x", "y", "--fail-over", "lots"], "such as 5%"),
        (["diff", "x", "y", "--normalize=share"], "rate, total or none"),
        (["x", "--fail-over", "5%"], "unknown option"),
        (["x", "--focus", "("], "regular expression"),
        (["x", "--unit", "furlongs"], "--unit: expected"),
        (["x", "-o", "x.png"], "cannot tell the format"),
    ],
)
def test_wrong_usage(flamegraph, arguments, message):
    result = flamegraph(*arguments)
    assert result.returncode == 2 and message in result.stderr
