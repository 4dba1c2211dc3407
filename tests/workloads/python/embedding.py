"""embedding.py WORK HOME LIBRARY...: runs a whole CPython from each library inside this one."""
import ctypes
import os
import sys
import time

Method = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
NO_ARGUMENTS = 4

GUEST = b"""
import time
def guest_spin():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass
def guest_calls():
    call_host()
"""


class Definition(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("method", Method),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    ]


class Guest:
    def __init__(self, path):
        self.library = library = ctypes.PyDLL(path, mode=os.RTLD_DEEPBIND)
        for name in "PyImport_AddModule", "PyCFunction_NewEx", "PyLong_FromLong":
            getattr(library, name).restype = ctypes.c_void_p

        library.Py_InitializeEx(0)
        self.definition = Definition(b"call_host", Method(self.called), NO_ARGUMENTS)
        library.PyObject_SetAttrString(
            ctypes.c_void_p(library.PyImport_AddModule(b"__main__")),
            b"call_host",
            ctypes.c_void_p(library.PyCFunction_NewEx(ctypes.byref(self.definition), None, None)),
        )
        library.PyRun_SimpleString(GUEST)

    def called(self, *_):
        self.work()
        return self.library.PyLong_FromLong(0)

    def spin(self):
        self.library.PyRun_SimpleString(b"guest_spin()")

    def call(self, work):
        self.work = work
        self.library.PyRun_SimpleString(b"guest_calls()")


def host_spin():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass


def host_block():
    print("ready", flush=True)
    time.sleep(60)


def alternate(path):
    guest = Guest(path)
    for _ in range(2):
        guest.spin()
        host_spin()
        guest.call(host_spin)


def descend(path):
    def deeper(levels):
        return deeper(levels - 1) if levels else [guest.spin() for _ in range(3)]

    guest = Guest(path)
    guest.spin()
    sys.setrecursionlimit(5000)
    deeper(1500)


def block(path):
    Guest(path).call(host_block)


def fork(*paths):
    """Each child has its guest at an address of its own."""
    host_spin()
    for number, path in enumerate(paths):
        if os.fork() == 0:
            for unused in paths[:number]:
                ctypes.PyDLL(unused, mode=os.RTLD_DEEPBIND)
            guest = Guest(path)
            for _ in range(4):
                guest.spin()
            os._exit(0)
    for _ in paths:
        os.wait()


os.environ["PYTHONHOME"] = sys.argv[2]
globals()[sys.argv[1]](*sys.argv[3:])
