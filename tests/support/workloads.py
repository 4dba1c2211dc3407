"""Builds the programs in tests/workloads."""
import fcntl
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "tests" / "workloads"
BUILD = ROOT / "build"
GO = os.environ.get("SMOLDER_GO", "/usr/bin/go")

# No frame pointers, and no tail calls to remove frames.
FLAGS = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE", "-pthread"]


def compile_workload(source, output, *flags, compiler=None):
    compiler = compiler or ("g++" if source.endswith(".cc") else "gcc")
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([compiler, *FLAGS, "-o", output, SOURCES / source, *flags], check=True)
    return Path(output)


def compile_go(package, output, scratch, cgo, *flags, go=GO):
    """Keeps Go's cache under `scratch`."""
    environment = {
        "HOME": str(scratch / "go-home"),
        "PATH": "/usr/bin",
        "GOPROXY": "off",
        "CGO_ENABLED": str(cgo),
        "GOTOOLCHAIN": "local",
        "CC": "gcc",
    }
    command = [go, "build", "-buildvcs=false", "-o", output, *flags, package]
    subprocess.run(command, cwd=SOURCES / "go", env=environment, check=True)
    return output


def conda_environment(name, *packages):
    """An environment under build/conda, which is made from conda-forge once."""
    environment = BUILD / "conda" / name
    environment.parent.mkdir(exist_ok=True)

    # Two runs may want it at once, and it looks usable long before its last package is in place.
    with open(environment.parent / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (environment / "complete").exists():
            assert shutil.which("micromamba"), "install micromamba, or name runtimes (TESTING.md)"
            options = "-y", "-q", "-p", environment, "-c", "conda-forge", "--override-channels"
            shutil.rmtree(environment, ignore_errors=True)
            subprocess.run(["micromamba", "create", *options, *packages], check=True)
            (environment / "complete").touch()
    return environment


def conda_python(name, *packages):
    return conda_environment(name, *packages) / "bin" / "python"


def torch_python():
    return os.environ.get("SMOLDER_TORCH_PYTHON") or conda_python(
        "pytorch", "pytorch-cpu", "python=3.12"
    )
