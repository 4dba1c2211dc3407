"""Runs a kernel under QEMU, with no KVM, until it powers off."""
import re
import subprocess
import warnings

MACHINE = "-nic none -m 1024 -smp 2 -display none -no-reboot -serial file:console -initrd initramfs"
BOOTS = 3

# The kernel patches its own code by way of a breakpoint. With a thread for each CPU, QEMU now and
# then runs its translation of one that is gone from memory, and the kernel dies of it. The dump
# shows that: the byte before the marked one is not a breakpoint's, which no real CPU can give.
STALE_BREAKPOINT = re.compile(r"int3: 0000 \[#1\].*?Code: [0-9a-f ]*?(?P<byte>\w\w) <", re.DOTALL)


def is_emulators_fault(console):
    found = STALE_BREAKPOINT.search(console)
    return found is not None and found["byte"] != "cc"


def emulate(kernel, directory, devices, arguments=""):
    """Boots `directory`/initramfs, and returns what the guest wrote to its console."""
    command = ["qemu-system-x86_64", *MACHINE.split(), *devices.split()]
    command += ["-kernel", next(kernel.glob("boot/vmlinuz-*"))]
    command += ["-append", f"console=ttyS0 quiet panic=-1 {arguments}"]

    for _ in range(BOOTS):
        subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, check=True, timeout=900)
        console = (directory / "console").read_text(errors="replace")
        if not is_emulators_fault(console):
            break
        warnings.warn("QEMU ran a breakpoint that the kernel had removed; booting again")
    return console
