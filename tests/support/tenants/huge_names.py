"""A tenant whose symbols demangle to 70 MB each."""
import itertools
import shutil

numbers = itertools.count()


def start_fresh_copy(start, workload, directory, seconds):
    """Each copy is a new file, which has to be named afresh. They are huge0, huge1 and so on."""
    program = workload("huge_names.cc", "-std=c++17")
    return start(shutil.copy(program, directory / f"huge{next(numbers)}"), seconds)
