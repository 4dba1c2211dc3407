"""Lines and inlined functions, wherever the DWARF is and whatever state it is in."""
import json
import os
import random
import re
import shutil
import signal

import pytest

from support.debug_files import assert_has_lines, build_id_of, has_lines, line_of, split_debug
from support.programs import run, wait_until


@pytest.fixture
def program(workload, scratch):
    return shutil.copy(workload("inlined.c", "-g"), scratch / "app")


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ["-gdwarf-4"]),
        ("gcc", ["-gdwarf-5"]),
        ("gcc", ["-g", "-gz"]),
        ("gcc", ["-g", "-flto"]),
        ("gcc", ["-g", "-no-pie"]),
        ("clang", ["-gdwarf-4"]),
        ("clang", ["-gdwarf-5"]),
    ],
    ids=str,
)
def test_lines_inlines_and_start_lines(record, workload, compiler, flags):
    assert_has_lines(record(workload("inlined.c", *flags, compiler=compiler), 0.2).pprof)


def symbolize(program, addresses):
    output = run(
        "llvm-symbolizer",
        "--no-demangle",
        "--output-style=JSON",
        f"--obj={program}",
        input="\n".join(map(hex, addresses)),
        check=True,
    ).stdout
    return [json.loads(line)["Symbol"] for line in output.splitlines()]


@pytest.mark.parametrize("compiler, flag", [("g++", "-gdwarf-5"), ("clang++", "-gdwarf-4")])
def test_a_thousand_addresses_agree_with_llvm_symbolizer(start_recorder, workload, compiler, flag):
    # Position-independent and linked by bfd, so that offsets are also addresses.
    program = workload("templates.cc", flag, "-fPIE", "-pie", compiler=compiler)
    ours, unlined = set(), set()

    def record_more():
        profile = start_recorder("-e", "cpu-clock@100000", "--", program, 1).finish().pprof
        for frames in profile.frames_at:
            if frames[0].mapping == str(program) and frames[0].file:
                ours.add(tuple(frames))
            elif frames[0].mapping == str(program):
                unlined.add(frames[0].address)
        return len({frames[0].address for frames in ours}) >= 1000

    wait_until(record_more, "1,000 different addresses have been sampled")
    theirs = symbolize(program, [frames[0].address for frames in ours])
    print(f"figure: {len(ours)} addresses")
    assert max(map(len, ours)) >= 8

    # Where the compiler folded equal functions into one, any of their names is true.
    symbols = [line.split() for line in run("nm", "--defined-only", program).stdout.splitlines()]
    address_of = {name: address for address, _, name in symbols}

    def describe(chain):
        names = [name for name, _, _ in chain]
        names[-1] = address_of[names[-1]]
        return names, [(os.path.normpath(file), line) for _, file, line in chain]

    for frames, entries in zip(ours, theirs):
        assert describe(
            [(frame.system_name or frame.name, frame.file, frame.line) for frame in frames]
        ) == describe(
            [(entry["FunctionName"], entry["FileName"], entry["Line"]) for entry in entries]
        ), hex(
            frames[0].address
        )

    assert not any(entries[0]["Line"] for entries in symbolize(program, unlined))


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug", ".debug/app"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debug_link_is_followed(record, workload, scratch, place, build_id):
    program = shutil.copy(
        workload("inlined.c", "-g", f"-Wl,--build-id={build_id}"), scratch / "app"
    )
    split_debug(program, scratch / place, link=True)
    assert_has_lines(record(program, 0.2).pprof)


@pytest.mark.statistical
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_another_builds_debug_file_is_ignored(record, workload, scratch, build_id):
    for source in "inlined.c", "chain.c":
        built = workload(source, "-g", f"-Wl,--build-id={build_id}")
        split_debug(shutil.copy(built, scratch / source[:-2]), scratch / "app.debug", link=True)

    profile = record(scratch / "inlined", 0.2).folded
    assert profile.share(profile.matching(r";inlined\+0x\w+$")) > 0.9
    assert not profile.matching(";(a|b|spin|main)(;|$)").stacks


@pytest.mark.parametrize("way", ["build id", "link", "absolute symlink"])
def test_debug_files_are_found_in_the_processs_own_root(record, workload, scratch, way):
    (scratch / "bin").mkdir()
    program = shutil.copy(workload("inlined.c", "-g", "-static"), scratch / "bin/app")
    build_id = build_id_of(program)
    by_id = scratch / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"

    split_debug(
        program,
        by_id if way == "build id" else scratch / "usr/lib/debug/bin/app.debug",
        link=way == "link",
    )
    if way == "absolute symlink":
        by_id.parent.mkdir(parents=True)
        by_id.symlink_to("/usr/lib/debug/bin/app.debug")
    assert_has_lines(record("chroot", scratch, "/bin/app", 0.2).pprof)


def test_debians_debug_package_for_libc_is_used(record):
    profile = record("sh", "-c", "seq 400000 | sort -R | wc").pprof
    in_libc = [frames for frames in profile.frames_at if frames[0].mapping.endswith("libc.so.6")]
    assert any(frames[-1].name == "__libc_start_call_main" for frames in in_libc)
    assert sum(frames[0].line > 0 for frames in in_libc) > 0.9 * len(in_libc)


@pytest.mark.statistical
@pytest.mark.parametrize("spelling", ["absolute", "relative", "missing"])
def test_dwz(record, program, scratch, spelling):
    shared = scratch / "common.dwz"
    run(
        "dwz",
        "-m",
        shared,
        "-M",
        shared.name if spelling == "relative" else shared,
        program,
        shutil.copy(program, scratch / "twin"),
        check=True,
    )
    assert ".gnu_debugaltlink" in run("readelf", "-SW", program).stdout
    if spelling == "missing":
        shared.unlink()

    recording = record(program, 0.2)
    if spelling == "missing":
        recording.folded.assert_chain("outer", least=0.9)
        assert line_of("hot line") not in {
            frames[0].line
            for frames in recording.pprof.frames_at
            if frames[0].mapping == str(program)
        }
    else:
        assert_has_lines(recording.pprof)


@pytest.mark.statistical
def test_split_dwarf_falls_back_to_the_symbol_table(record, workload):
    recording = record(workload("inlined.c", "-g", "-gsplit-dwarf"), 0.2)
    recording.folded.assert_chain("outer", least=0.9)
    assert not has_lines(recording.pprof)


@pytest.mark.statistical
def test_slow_dwarf_delays_lines_but_not_profiles(daemon, start, program):
    reader = wait_until(
        lambda: run("seq", 100000) and daemon.status()["pids"]["dwarf_reader"],
        "libc's DWARF has been read",
    )
    os.kill(reader, signal.SIGSTOP)
    start(program, 60)

    assert not has_lines(daemon.pprof("seconds=1&comm=app"))
    daemon.folded("seconds=1&comm=app").assert_chain("outer")
    assert daemon.status()["incidents"]["file named without its DWARF"] > 0

    os.kill(reader, signal.SIGCONT)
    wait_until(lambda: has_lines(daemon.pprof("seconds=0.3&comm=app")), "the lines come")


def section_range(program, name):
    row = re.search(
        rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", program).stdout
    )
    return int(row.group(1), 16), int(row.group(2), 16)


@pytest.mark.statistical
def test_damaged_files_cost_only_their_own_names(record, program, chain, scratch):
    original, generator = program.read_bytes(), random.Random(1)
    headers = int.from_bytes(original[40:48], "little")
    ranges = [
        section_range(program, name)
        for name in (
            ".debug_info",
            ".debug_abbrev",
            ".debug_line",
            ".debug_rnglists",
            ".symtab",
            ".shstrtab",
            ".eh_frame",
            ".eh_frame_hdr",
        )
    ] + [(headers, len(original) - headers)]

    damaged = [original[: headers + 100], original[: ranges[0][0] + 50]]
    for begin, size in ranges * 4:
        contents = bytearray(original)
        for _ in range(1 + size // 30):
            contents[begin + generator.randrange(size)] = generator.randrange(256)
        damaged.append(contents)

    for number, contents in enumerate(damaged):
        (scratch / f"damaged{number}").write_bytes(contents)
        (scratch / f"damaged{number}").chmod(0o755)

    script = f"for file in {scratch}/damaged*; do $file 0.03; done; {chain} 0.5; {program} 0.2"
    recording = record("sh", "-c", script)
    assert recording.folded.matching("^damaged").seconds == pytest.approx(
        0.03 * len(damaged), rel=0.2
    )
    recording.folded.of("chain").assert_chain("a", "b", "spin")
    assert_has_lines(recording.pprof, str(program))


def test_an_enormous_file_is_read_only_where_it_matters(record, program):
    os.truncate(program, 200 << 30)
    assert_has_lines(record(program, 0.2).pprof)


@pytest.mark.statistical
def test_a_section_that_claims_to_inflate_enormously_costs_only_lines(record, workload, scratch):
    program = shutil.copy(workload("inlined.c", "-g", "-gz"), scratch / "app")
    with open(program, "r+b") as file:
        file.seek(section_range(program, ".debug_info")[0] + 8)
        file.write((1 << 40).to_bytes(8, "little"))

    recording = record(program, 0.2)
    recording.folded.assert_chain("outer", least=0.9)
    assert not has_lines(recording.pprof)


def test_a_truncated_debug_file_does_not_hide_a_good_one(record, program, scratch):
    split_debug(program, scratch / ".debug/app.debug", link=True)
    (scratch / "app.debug").write_bytes((scratch / ".debug/app.debug").read_bytes()[:3000])
    assert_has_lines(record(program, 0.2).pprof)
