"""The large programs that a fleet runs."""
import os
import subprocess
from pathlib import Path

import pytest

from support.programs import run, wait_until
from support.workloads import ROOT, SOURCES

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def assert_user_stacks_whole(profile):
    """Time in execve and exit has no user stack, and would count as whole."""
    profile.without(r"^[^;]*;(entry_SYSCALL|asm_|ret_from_fork)").assert_whole()


@pytest.mark.statistical
def test_a_parallel_gcc_build_is_whole(record, scratch):
    sources = sorted(ROOT.glob("lib/base/**/*.c")) + sorted(ROOT.glob("lib/profile/*.c"))
    (scratch / "Makefile").write_text(
        f"all: {' '.join(source.stem + '.o' for source in sources)}\n"
        + "".join(
            f"{source.stem}.o:\n\tgcc -O2 -D_GNU_SOURCE -I{ROOT} -c {source}\n"
            for source in sources
        )
    )

    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    profile = record("make", "-s", "-j4", "-C", scratch, env=environment).folded
    assert_user_stacks_whole(profile)
    assert profile.share(profile.of("cc1").under("main")) > 0.7


@pytest.mark.statistical
def test_openssl_speed_is_whole(record):
    profile = record(
        "openssl",
        "speed",
        "-seconds",
        1,
        "-bytes",
        8192,
        "sha256",
        "aes-128-cbc",
        "rsa2048",
        "ecdhp256",
    ).folded
    assert_user_stacks_whole(profile)


@pytest.mark.statistical
def test_a_rust_release_build_is_whole(record, scratch):
    compiling = record(
        "/usr/bin/rustc", "-O", "-C", "lto", "-o", scratch / "names", SOURCES / "names.rs"
    )
    assert_user_stacks_whole(compiling.folded)


@pytest.mark.statistical
def test_postgresql_is_whole_under_load(start, start_recorder, scratch):
    programs = Path(max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).parent
    client = ["-h", scratch, "-U", "nobody", "postgres"]
    run(*AS_NOBODY, programs / "initdb", "-N", scratch / "data", cwd=scratch, check=True)
    server = start(
        *AS_NOBODY,
        programs / "postgres",
        "-D",
        scratch / "data",
        "-k",
        scratch,
        "-F",
        "-c",
        "listen_addresses=",
        cwd=scratch,
        stderr=subprocess.DEVNULL,
    )
    wait_until(lambda: run(programs / "pgbench", "-i", *client).returncode == 0, "it serves")

    recorder = start_recorder("-p", server.pid)
    run(programs / "pgbench", "-c", 4, "-T", 3, *client, check=True)
    profile = recorder.stop().folded.with_stacks
    server.terminate()
    server.wait()

    assert_user_stacks_whole(profile)
    assert profile.share(profile.under("PostgresMain")) > 0.8
