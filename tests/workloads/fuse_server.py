"""fuse_server.py SOURCE MOUNT [DELAY]: serves a folder's files read-only, to every user.

It speaks the kernel's protocol itself, and prints a line once it is mounted. SIGSTOP makes the
mount hang. After SIGUSR1, each read takes DELAY seconds.
"""
import ctypes
import errno
import os
import signal
import struct
import sys
import time
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT = 1, 2, 3, 14, 15, 18, 25, 26
INTERRUPT, BATCH_FORGET = 36, 42
ROOT = 1
KEEP_CACHE = 2
HEADER = struct.Struct("<IIQQ16x")

files = dict(enumerate(sorted(Path(sys.argv[1]).iterdir()), ROOT + 1))
delay = 0.0


def slow_down(*_):
    global delay
    delay = float(sys.argv[3])


def attributes(node):
    size, mode = (0, 0o40755) if node == ROOT else (files[node].stat().st_size, 0o100755)
    return struct.pack("<6Q12x2I20x", node, size, size // 512, 1, 1, 1, mode, 1)


def answer(operation, node, body):
    """Nothing but contents is cached, so every stat reaches the server."""
    if operation == INIT:
        # Version 7.31, with no reading ahead.
        return struct.pack("<4I48x", 7, 31, 0, 0)
    if operation == LOOKUP:
        for found, path in files.items():
            if body.rstrip(b"\0") == os.fsencode(path.name):
                return struct.pack("<Q32x", found) + attributes(found)
        return errno.ENOENT
    if operation == GETATTR:
        return bytes(16) + attributes(node)
    if operation == OPEN:
        return struct.pack("<QI4x", 0, KEEP_CACHE)
    if operation == READ:
        offset, size = struct.unpack_from("<8xQI", body)
        time.sleep(delay)
        return files[node].read_bytes()[offset : offset + size]
    return b"" if operation in (RELEASE, FLUSH) else errno.ENOSYS


def serve(device):
    while True:
        request = os.read(device, 1 << 18)
        _, operation, unique, node = HEADER.unpack_from(request)
        if operation in (FORGET, BATCH_FORGET, INTERRUPT):
            continue

        result = answer(operation, node, request[HEADER.size :])
        error, body = (-result, b"") if isinstance(result, int) else (0, result)
        try:
            os.write(device, struct.pack("<IiQ", 16 + len(body), error, unique) + body)
        except FileNotFoundError:
            # The caller was killed meanwhile.
            pass


def main():
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
    mount = ctypes.CDLL(None).mount
    assert mount(b"test-server", os.fsencode(sys.argv[2]), b"fuse", 0, options) == 0
    signal.signal(signal.SIGUSR1, slow_down)
    print("mounted", flush=True)

    try:
        serve(device)
    except OSError as error:
        # It has been unmounted.
        assert error.errno in (errno.ENODEV, errno.ECONNABORTED), error


main()
