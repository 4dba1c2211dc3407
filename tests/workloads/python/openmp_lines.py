"""openmp_lines.py LIBRARY MODE SECONDS: as openmp.c, but the from_X functions are in Python.

They all have the same native stack, so only their Python frames tell them apart.
"""
import ctypes
import sys

library = ctypes.CDLL(sys.argv[1])


def from_even():
    library.shared_kernel(library.work_even, 2, 2)


def from_leader():
    library.shared_kernel(library.work_leader, 6, 1)


def from_worker():
    library.shared_kernel(library.work_worker, 0, 6)


def lines():
    from_even()
    from_leader()
    from_worker()


@ctypes.CFUNCTYPE(None, ctypes.c_int)
def inside_region(units):
    library.work_own(units)


def from_own():
    library.shared_kernel(inside_region, 20, 20)


step = {"lines": lines, "callback": from_own}[sys.argv[2]]
library.run(ctypes.CFUNCTYPE(None)(step), ctypes.c_double(float(sys.argv[3])))
library.print_times()
