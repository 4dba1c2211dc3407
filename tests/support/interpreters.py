"""What the tests of Ruby and of PHP share."""

import os
import shutil
from collections import namedtuple
from pathlib import Path

from support.known_calls import names
from support.programs import run
from support.workloads import ROOT, conda_environment

Interpreter = namedtuple("Interpreter", "path version")


def chosen(variable, program, versions):
    """Debian's, unless the variable has paths, or asks for conda-forge's as well."""
    debians = f"/usr/bin/{program}"
    given = os.environ.get(variable, debians).split()
    return [debians, *versions] if given == ["conda-forge"] else given


def path_of(program, choice):
    if "/" in choice:
        return choice
    return str(conda_environment(f"{program}{choice}", f"{program}={choice}") / "bin" / program)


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
