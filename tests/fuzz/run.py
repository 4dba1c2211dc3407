"""Runs the fuzzers that .make/fuzz.mk builds, and ends with one line that counts them.

With no --seconds, each makes the same few mutations every time. Otherwise each goes on from what
earlier runs have left in build/fuzz/corpus. Both begin with the inputs that once found a fault.
"""
import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build/fuzz")
FOUND = Path("tests/fuzz/found")

# What tracing learns of a comparison includes addresses, which differ from run to run.
BRIEF_FLAGS = ["-seed=1", "-runs=2000", "-use_cmp=0", "-reload=0"]

# Parsers log what they refuse, so their standard error is closed.
FLAGS = ["-timeout=20", "-close_fd_mask=2", "-print_final_stats=1", "-print_funcs=0"]

ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if name != "DEBUGINFOD_URLS"},
    # With less freed memory held back, far less time goes on page faults.
    "ASAN_OPTIONS": "quarantine_size_mb=16",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def run(command: "list[str]") -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=ENVIRONMENT,
    )


def fuzz(target: str, seconds: int) -> "subprocess.CompletedProcess[str]":
    program = str(BUILD / "bin" / target)
    seeds, corpus, faults = (BUILD / kind / target for kind in ("seeds", "corpus", "faults"))
    shutil.rmtree(seeds, ignore_errors=True)
    for directory in (seeds, corpus, faults):
        directory.mkdir(parents=True, exist_ok=True)

    result = run([program, f"--write-seeds={seeds}"])
    if result.returncode != 0:
        return result

    # Naming them fixes their order, which a folder's listing does not.
    inputs = sorted(map(str, [*seeds.iterdir(), *(FOUND / target).glob("*")]))
    flags = [f"-max_total_time={seconds}", str(corpus)] if seconds else BRIEF_FLAGS
    return run(
        [program, *FLAGS, f"-artifact_prefix={faults}/", f"-seed_inputs={','.join(inputs)}", *flags]
    )


def judge(target: str, seconds: int) -> bool:
    result = fuzz(target, seconds)
    done = re.search(r"^#(\d+)\s+DONE +cov: (\d+)", result.stdout, re.MULTILINE)

    if result.returncode == 0 and done:
        print(f"{target}: {int(done[1]):,} inputs, {int(done[2]):,} edges\n", end="", flush=True)
        return True

    report = re.sub(r"^#\d+\t.*\n", "", result.stdout, flags=re.MULTILINE)
    print(f"{report}{target}: FAILED\n", end="", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=0, help="for each target")
    parser.add_argument("targets", nargs="+")
    arguments = parser.parse_args()

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda name: judge(name, arguments.seconds), arguments.targets))

    print(f"{sum(results)} passed, {results.count(False)} failed, 0 skipped")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
