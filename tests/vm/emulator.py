"""Runs a kernel under QEMU, with no KVM, until it powers off."""
import subprocess

# The kernel patches its own code by way of a breakpoint whenever a tracepoint is attached. With a
# thread for each CPU, QEMU now and then goes on running that breakpoint, and the guest hangs.
MACHINE = "-accel tcg,thread=single -nic none -m 1024 -smp 2 -display none -no-reboot"


def emulate(kernel, directory, devices, arguments=""):
    """Boots `directory`/initramfs, and returns what the guest wrote to its console."""
    command = ["qemu-system-x86_64", *MACHINE.split(), "-serial", "file:console", *devices.split()]
    command += ["-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", "initramfs"]
    command += ["-append", f"console=ttyS0 quiet panic=-1 {arguments}"]

    subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, check=True, timeout=600)
    return (directory / "console").read_text(errors="replace")
