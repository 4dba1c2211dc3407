"""Boots one of Debian's kernels under QEMU, with our programs in its initramfs."""
import fcntl
import lzma
import re
import shutil
import subprocess
from pathlib import Path

from support import crashes
from support.programs import run
from support.workloads import BUILD, SOURCES, compile_workload
from vm.emulator import emulate

SERIES = ["6.1", "6.12"]
MODULES = ["brd", "inet_diag", "tcp_diag"]

WORKLOADS = [
    ["chain.c"],
    ["recurse.c"],
    ["syscalls.c"],
    ["shapes.c"],
    ["waits.c"],
    ["causes.c"],
    ["faults.c"],
    ["call_kernel.c", SOURCES / "kernels.S"],
]


def fetch_kernel(series):
    """Unpacks the newest kernel of a series, such as 6.1 or 6.1-rt, under build/."""
    version, _, flavour = series.partition("-")
    directory = BUILD / "vm" / series
    directory.mkdir(parents=True, exist_ok=True)
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if list(directory.glob("boot/vmlinuz-*")):
            return directory

        pattern = rf"^linux-image-{re.escape(version)}\..*-{flavour or 'cloud'}-amd64-unsigned$"
        names = run("apt-cache", "search", "--names-only", pattern).stdout.splitlines()
        assert names, f"apt knows no {series} kernel; run apt-get update"
        newest = max(
            (line.split()[0] for line in names),
            key=lambda name: [int(number) for number in re.findall(r"\d+", name)],
        )

        subprocess.run(["apt-get", "download", newest], cwd=directory, check=True)
        for package in directory.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, directory], check=True)
            package.unlink()
    return directory


def lay_out_root(root, scenario, workloads):
    for part in "bin", "lib", "libexec":
        shutil.copytree(BUILD / part, root / part)
    for source, *flags in workloads:
        compile_workload(source, root / "bin" / Path(source).stem, *flags)

    for name in "python3", "nice", "chrt":
        shutil.copy(f"/usr/bin/{name}", root / "bin")
    for library in Path("/usr/lib").glob("python3.*/encodings"):
        shutil.copytree(library, root / library.relative_to("/"))
    shutil.copy(SOURCES / "python" / "spin.py", root)

    libraries = run("ldd", *root.glob("*/*")).stdout
    for library in set(re.findall(r"\s(/\S+) \(0x", libraries)):
        if Path(library).is_relative_to(root):
            continue
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])

    for name in "proc", "sys", "dev", "tmp", "out":
        (root / name).mkdir()
    shutil.copy("/bin/busybox", root / "bin")
    (root / "bin" / "sh").symlink_to("busybox")
    shutil.copy(Path(__file__).with_name("first_process.sh"), root / "init")
    shutil.copy(Path(__file__).with_name(scenario), root / "scenario")


def assert_nothing_failed(console, results):
    """A scenario notes in `failures` each command that ended badly."""
    logs = {path.name: path.read_text(errors="replace") for path in results.glob("*.log")}
    for name, text in {"the console": console, **logs}.items():
        assert not crashes.SIGNS.search(text), f"{name}: {text[-5000:]}"

    failures = results / "failures"
    assert not failures.exists(), (failures.read_text(), {n: t[-2000:] for n, t in logs.items()})


def boot(series, directory, scenario="profiling.sh", workloads=WORKLOADS):
    """Returns what the guest wrote to /out. It has whatever is in `directory`/root already."""
    kernel = fetch_kernel(series)
    lay_out_root(directory / "root", scenario, workloads)
    for name in MODULES:
        module = next(kernel.rglob(f"{name}.ko*"))
        unpack = lzma.decompress if module.suffix == ".xz" else bytes
        (directory / "root" / f"{name}.ko").write_bytes(unpack(module.read_bytes()))
    subprocess.run(
        "find . | cpio --quiet -o -H newc -R 0:0 >../initramfs",
        shell=True,
        cwd=directory / "root",
        check=True,
    )

    console = emulate(kernel, directory, "-serial file:out.tar.gz")

    (directory / "out").mkdir()
    unpacked = run("tar", "-xzf", "out.tar.gz", "-C", "out", cwd=directory)
    assert unpacked.returncode == 0, console
    assert_nothing_failed(console, directory / "out")
    return directory / "out"
