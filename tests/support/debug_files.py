"""Makes debug files, and checks profiles of workloads/inlined.c against its source."""
import re
from pathlib import Path

from support.programs import run
from support.workloads import SOURCES

SOURCE = SOURCES / "inlined.c"


def line_of(text, source=SOURCE):
    return next(
        number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line
    )


def build_id_of(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout).group(1)


def split_debug(program, debug_file, link=False):
    """Strips the program, and leaves its symbols and DWARF in the other file."""
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run(
        "objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file, check=True
    )
    run(
        "objcopy",
        "--strip-all",
        *([f"--add-gnu-debuglink={debug_file}"] if link else []),
        program,
        check=True,
    )


def has_lines(profile):
    return any(frame.file.endswith(SOURCE.name) for frames in profile.frames_at for frame in frames)


def assert_has_lines(profile, program=None):
    samples = [sample for sample in profile.samples if program in (None, sample.labels.get("exe"))]
    hottest = max(samples, key=lambda sample: sample.values[0])

    assert [frame[:4] for frame in hottest.frames[:3]] == [
        ("inner", str(SOURCE), line_of("hot line"), line_of("void inner(")),
        ("middle", str(SOURCE), line_of("calls inner"), line_of("void middle(")),
        ("outer", str(SOURCE), line_of("calls middle"), line_of("void outer(")),
    ]
    assert hottest.frames[3].name == "main"
