"""What the tests of Ruby and of PHP share."""

import os
import re
import shutil
from collections import Counter, namedtuple
from pathlib import Path

from support.known_calls import line_of, names
from support.programs import run
from support.workloads import BUILD, ROOT, conda_environment

Interpreter = namedtuple("Interpreter", "path version")

GUEST = BUILD / "tests" / "gpu" / "libguest.so"


def chosen(variable, program, versions):
    """Debian's, unless the variable has paths, or asks for conda-forge's as well."""
    debians = f"/usr/bin/{program}"
    given = os.environ.get(variable, debians).split()
    return [debians, *versions] if given == ["conda-forge"] else given


def path_of(program, choice):
    if "/" in choice:
        return choice
    return str(conda_environment(f"{program}{choice}", f"{program}={choice}") / "bin" / program)


def php_settings(php, jit):
    """With None, there is no opcache either."""
    if jit is None:
        return ["-n"]
    chosen = "enable_cli=1", f"jit={jit}", "jit_buffer_size=16M", "file_update_protection=0"
    extension = ["-dzend_extension=opcache"] * (php.version < "8.5")
    return ["-n", *extension, *(f"-dopcache.{each}" for each in chosen)]


def patched_copy(file, directory, old, new):
    """A copy of a file in which some bytes have been replaced."""
    copy = Path(shutil.copy(file, directory))
    assert old in copy.read_bytes()
    copy.write_bytes(copy.read_bytes().replace(old, new))
    return copy


def counts_under(profile, module, *wanted):
    """The samples that have these frames in a row."""
    row = ";".join(["", *wanted, ""])
    return sum(
        sample.values[0]
        for sample in profile.samples
        if row in ";".join(["", *names(sample, module), ""])
    )


def launch_times(profile, module, ignored=""):
    """Nanoseconds by the runtime's frames and any markers, less those that match a pattern."""
    times = Counter()
    for sample in profile.samples:
        shown = (f.name for f in sample.frames[::-1] if f.mapping == module or f.name[:1] == "[")
        kept = (name for name in shown if not re.fullmatch(rf"\[gpu:launch\]|{ignored}", name))
        times[";".join(kept)] += sample.values[-1]
    return times


def times_by_line(profile, function):
    """Nanoseconds by the last word of each of the function's lines."""
    times = Counter()
    for sample in profile.samples:
        for frame in sample.frames:
            if frame.name == function:
                times[line_of(frame).split()[-1]] += sample.values[-1]
    return times


def evaluate_in_c(directory, prelude, expressions, *flags):
    """Gives the value of each expression, as a compiler sees it."""
    source, program = directory / "values.c", directory / "values"
    prints = "".join(f'__builtin_printf("%ld\\n", (long)({each}));' for each in expressions)
    source.write_text(f"{prelude}\nint main(void) {{ {prints} }}\n")

    unused = "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"
    run(
        "gcc",
        "-w",
        "-D_GNU_SOURCE",
        f"-I{ROOT}",
        *unused,
        *flags,
        "-o",
        program,
        source,
        check=True,
    )
    return [int(line) for line in run(program, check=True).stdout.split()]
