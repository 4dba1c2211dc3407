"""Holds a thread of one of our own processes as a debugger does, where SIGCONT cannot free it."""
import ctypes
import os
from contextlib import contextmanager, suppress

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_ALL = 0x40000000

libc = ctypes.CDLL(None, use_errno=True)


def ptrace(request, thread):
    return libc.ptrace(*map(ctypes.c_long, (request, thread, 0, 0))) == 0


@contextmanager
def frozen(thread):
    """If it is killed meanwhile, its process cannot be waited for, as with one on a hung mount."""
    assert ptrace(PTRACE_SEIZE, thread) and ptrace(PTRACE_INTERRUPT, thread)
    os.waitpid(thread, WAIT_ALL)
    try:
        yield
    finally:
        if not ptrace(PTRACE_DETACH, thread):
            with suppress(ChildProcessError):
                os.waitpid(thread, WAIT_ALL | os.WNOHANG)
