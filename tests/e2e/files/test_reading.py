"""flamegraph, on files as other tools write them and as people save them."""
import csv
import gzip
import os
import subprocess
from pathlib import Path

import pytest

from support.programs import run
from support.synthetic import Writer, field, message, varint

CLEAN = "a;b 3\na;b;é 4\na;worker 2 5\n"


def zstd(contents):
    return subprocess.run(["zstd", "-1"], input=contents, capture_output=True, check=True).stdout


SAVED_FORMS = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "UTF-16 from PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "comments": "# samples 12\n\n// by hand 1\n" + CLEAN,
    "tabs and spaces": "a;b\t3 \n  a; b ;é   4\na;worker 2\t5",
    "repeated and spelled otherwise": "a;b 1\na;b;é 4.0\na;worker 2 0.5e1\na;b +2\nz 0\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:8].encode()) + gzip.compress(CLEAN[8:].encode()),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_file_reads_as_the_clean_one(flamegraph, save, form):
    result = flamegraph(save(SAVED_FORMS[form]), "--format", "folded")
    assert (result.stdout, result.stderr) == (CLEAN, "")


def test_standard_input_and_zstd(fold, save):
    assert fold(input=CLEAN) == fold("-", input=CLEAN) == fold(save(zstd(CLEAN.encode()))) == CLEAN
    assert fold(save(zstd(bytes(Writer().add("a b", 7))))) == "a;b 7\n"


def test_fractions_large_counts_and_long_lines_are_exact(fold, save):
    fractions = save("a 2\na;b 1.5\na;c 0.25\n")
    assert fold(fractions) == "a 2\na;b 1.5\na;c 0.25\n"
    assert fold(save("a;b 2\n"), fractions) == "a 2\na;b 3.5\na;c 0.25\n"
    assert fold(fractions, "--unit", "ms").endswith("a;c 250000\n")

    for text in f"a {2**32 + 1}\nb {2**62 + 1}\n", "frame;" * 180_000 + "leaf 1\n":
        assert fold(save(text)) == text


def test_skipped_lines_and_cut_names_are_counted(flamegraph, save):
    result = flamegraph(
        save("a 1\nno count\nb -1\nc 1,5\n" + "n" * 10**6 + " 2"), "--format", "folded"
    )
    assert result.stdout == "a 1\n" + "n" * 16384 + " 2\n"
    assert "skipped 3 lines with no stack and count; the first is line 2" in result.stderr
    assert "cut 1 name at 16384 bytes" in result.stderr


def test_hostile_names_keep_depth_and_totals_through_folded_text(fold, save):
    names = [
        "# x",
        "<module>",
        "</script>",
        'a&b"\\',
        "Lx/Y;::z",
        "[u8; 32]",
        "a\nb 1",
        "\033]0;x\a 2",
    ]
    folded = fold(save(Writer().add(names, 7)))
    assert len(folded.strip(";").split(";")) == len(names) and folded.endswith(" 7\n")
    assert folded[:-1].isprintable() and fold(save(folded)) == folded


def unnamed_locations():
    """One has a line with function id 0, and the other no line at all."""
    writer = Writer()
    writer.parts += [
        field(4, message(7, None, 0xABC, message(0, 3))),
        field(4, message(9, None, 0x12)),
    ]
    writer.parts.append(field(2, message(varint(7) + varint(9), 5)))
    return bytes(writer)


ODD_PPROF = {
    "function id 0": (unnamed_locations(), "0x12;0xabc 5\n"),
    "sparse ids": (bytes(Writer(id_step=1 << 40).add("a b", 5).add("a", 1)), "a 1\na;b 5\n"),
    "unpacked": (bytes(Writer(packs=False).add("a b", 5).add([], 2)), "[no stack] 2\na;b 5\n"),
    "gzip": (gzip.compress(bytes(Writer().add("a b", 5))), "a;b 5\n"),
}


@pytest.mark.parametrize("form", ODD_PPROF)
def test_odd_pprof_is_read_and_half_of_it_is_refused(fold, refusal, save, form):
    contents, expected = ODD_PPROF[form]
    assert fold(save(contents, "profile.pb.gz")) == expected
    assert "cut short" in refusal(save(contents[: len(contents) // 2]))


def test_pprof_cut_anywhere_is_never_read_as_text(flamegraph, save):
    contents = bytes(Writer().add(["main 1\n", "work 2\n"], 5))
    for length in range(len(contents)):
        assert flamegraph(save(contents[:length], "cut")).returncode == 1


def test_a_column_is_the_named_one_the_default_or_the_last(fold, refusal, save):
    heap = Writer(["objects/count", "space/bytes", "delay/ms"]).add("a", 1, 2, 3)
    assert fold(save(heap)) == "a 3\n"
    heap.parts.append(field(14, heap.string("space")))
    assert fold(save(heap)) == "a 2\n" and fold(save(heap), "--column", "objects") == "a 1\n"
    assert "its columns are objects, space, delay" in refusal(save(heap), "--column", "cpu")


def test_folded_text_keeps_the_unit_of_the_column(flamegraph, fold, save):
    wall = save(Writer(["wall/microseconds"]).add("main work", 1500))
    coarser = save(Writer(["wall/milliseconds"]).add("main work", 2))
    assert fold(wall) == "main;work 1500\n" and fold(wall, coarser) == "main;work 3500\n"
    assert fold("diff", wall, save(fold(wall)), "--unit", "us") == "main;work 1500 1500\n"
    assert fold(wall, save("main;work 0.5\n"), "--unit", "us") == "main;work 1500500\n"
    assert fold(save(Writer(["space/kilobytes"]).add("main", 3))) == "main 3\n"


def test_wall_time_from_another_tool_gets_the_ordinary_table(flamegraph, save):
    lines = flamegraph("top", save(Writer(["wall/microseconds"]).add("main work", 1500))).stdout
    assert [line.split()[-1] for line in lines.splitlines()] == ["ms", "function", "work", "main"]


def test_a_folded_difference_is_refused_but_names_may_end_in_numbers(fold, refusal, save):
    change = fold("diff", save("main;a 3\nmain;b 1\n"), save("main;a 5\n"))
    assert "it is a folded difference" in refusal("top", save(change))

    numbered = fold(save(Writer().add(["pool", "worker 1"], 4).add(["pool", "worker 2"], 5)))
    assert fold(save(numbered), "--focus", "^worker 2$").split() == ["pool;worker", "2", "5"]
    assert fold(save("worker 2\t5\nmain 1\n")) == "main 1\nworker 2 5\n"


@pytest.mark.parametrize("chains", [[], ["-g"]], ids=["flat", "call chains"])
def test_what_perf_script_prints_is_refused_by_name(refusal, save, scratch, chain, chains):
    recording = scratch / "perf.data"
    options = "--no-buildid", "--no-bpf-event", "-e", "cpu-clock", "-o", recording
    run("perf", "record", *options, *chains, chain, 0.03, check=True)

    for fields in [], ["-F", "comm,pid,ip,sym,period"], ["-F", "comm,pid,period"], ["--header"]:
        text = run("perf", "script", "-i", recording, *fields, check=True).stdout
        assert "the output of 'perf script'" in refusal("top", save(text))


def deeply_inlined(lines, depth):
    writer = Writer().add("a", 1)
    writer.parts.append(field(4, message(2) + field(4, message(1)) * lines))
    writer.parts.append(field(2, message(b"\2" * depth, 1)))
    return writer


REFUSED = {
    "it is empty": lambda: b"",
    "no line is a folded stack": lambda: "# a comment 1\nwords\n",
    "most lines are not folded": lambda: "@[\n    read+12\n    main+40\n]: 5\n" * 3,
    "callgrind": lambda: "# callgrind format\nevents: Ir\nfn=main\n16 20\n",
    "older pprof format": lambda: "heap profile: 1: 2 [3: 4] @ heap/1048576\n",
    "it is JSON": lambda: '{"a": 1\n}',
    "negative values": lambda: Writer().add("a", -1),
    "more than 2^63": lambda: f"a {2**62}\nb {2**62}\n",
    "more than 1,000,000 frames": lambda: "a;" * 10**6 + "a 1\n",
    "stack has more than 1,000,000": lambda: deeply_inlined(1000, 1001),
    "more than 1,024 inlined": lambda: deeply_inlined(1025, 1),
    "decompresses to more than the limit": lambda: zstd(bytes(1 << 20)) * 300,
    "200 times its size": lambda: gzip.compress(bytes(1 << 20)) * 2000,
    "compressed more than twice": lambda: gzip.compress(gzip.compress(gzip.compress(b"a 1"))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(refusal, save, cause):
    assert cause in refusal(save(REFUSED[cause]()))


def test_folded_output_that_would_be_vast_is_refused(refusal, save):
    assert "more than 4 GB" in refusal(
        save(Writer().add(["n" * 16000] * 260_000, 1)), "--format", "folded"
    )


def test_a_huge_file_is_refused_unread(refusal, save):
    path = save("a 1\n")
    os.truncate(path, 1 << 40)
    assert "larger than 1 GiB" in refusal(path)


if os.environ.get("SMOLDER_CORPUS"):
    CORPUS = Path(os.environ["SMOLDER_CORPUS"])
    ROWS = list(csv.DictReader((CORPUS / "SOURCES.tsv").read_text().splitlines(), delimiter="\t"))

    @pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
    def test_a_file_by_another_writer_gives_its_totals(fold, refusal, save, row):
        path = save((CORPUS / row["file"]).read_bytes())
        if row["totals"].startswith("refuse"):
            assert "older pprof format" in refusal(path)
            return

        for entry in row["totals"].split():
            column, _, total = entry.rpartition("=")
            lines = fold(path, *(["--column", column.split("/")[0]] if column else [])).splitlines()
            assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == int(total)
