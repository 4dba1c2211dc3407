"""PostgreSQL, which forks for each connection, against its own count of its memory."""
import signal
import subprocess
from pathlib import Path

import pytest

from support.heap_programs import (
    assert_near,
    assert_whole,
    heap_of,
    of_process,
    size,
    under,
    with_shim,
)
from support.programs import PATIENCE, run, wait_until

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
PROGRAMS = Path("/usr/lib/postgresql/15/bin")
CLIENT_COUNT = 4
TRANSACTION_COUNT = 250


class Server:
    """It and initdb have the shim, and the clients do not."""

    def __init__(self, start, directory, environment):
        data, options = directory / "data", {"cwd": directory, "env": environment}
        self.start = start
        self.client = ["-h", directory, "-U", "nobody", "postgres"]

        run(*AS_NOBODY, PROGRAMS / "initdb", "-N", data, check=True, **options)
        settings = "-D", data, "-k", directory, "-F", "-c", "listen_addresses="
        self.process = start(
            *AS_NOBODY, PROGRAMS / "postgres", *settings, stderr=subprocess.DEVNULL, **options
        )
        wait_until(lambda: self.pgbench("-i").returncode == 0, "it serves")

    def pgbench(self, *arguments):
        return run(PROGRAMS / "pgbench", *arguments, *self.client)

    def connect(self):
        """Returns a function that runs statements in one session, of which one gives a number."""
        command = PROGRAMS / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", *self.client
        psql = self.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

        def ask(statements):
            print(f"{statements};", file=psql.stdin, flush=True)
            return int(psql.stdout.readline())

        return ask


@pytest.fixture
def postgresql(start, prefix, scratch):
    server = Server(start, scratch, with_shim(prefix, 16384))
    yield server
    # A fast shutdown, which also removes its shared memory.
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(PATIENCE) == 0


def test_it_serves_pgbench_and_its_heap_matches_its_own_accounts(postgresql, smolder, scratch):
    load = postgresql.pgbench("-c", CLIENT_COUNT, "-t", TRANSACTION_COUNT)
    assert load.returncode == 0, load.stderr

    ask = postgresql.connect()
    assert ask("select count(*) from pgbench_history") == CLIENT_COUNT * TRANSACTION_COUNT
    balance = ask("select sum(abalance) from pgbench_accounts")
    assert balance == ask("select sum(delta) from pgbench_history")

    backend = ask("select pg_backend_pid()")
    contexts = "select sum(total_bytes) from pg_backend_memory_contexts"
    cursor = "declare held cursor with hold for select * from pgbench_accounts, pgbench_tellers"
    held = ask(f"set work_mem = '1GB'; {cursor} where tid <= 4; {contexts}")
    samples = heap_of(smolder, scratch, postgresql.process.pid)
    assert_near("a backend's heap", size(of_process(samples, backend)), held, 0.03)
    assert size(under(samples, "PersistHoldablePortal")) > 0.9 * held
    assert_whole(samples, 0.98)

    # Every child inherits the shared memory, but it counts only in the process that mapped it.
    shared = under(samples, "PGSharedMemoryCreate")
    expected = ask("select sum(allocated_size) from pg_shmem_allocations")
    assert_near("the shared memory", size(shared), expected, 0.001)
    assert of_process(shared, postgresql.process.pid) == shared

    freed = held - ask(f"close held; {contexts}")
    after = of_process(heap_of(smolder, scratch, postgresql.process.pid), backend)
    assert_near("the fall", size(of_process(samples, backend)) - size(after), freed, 0.03)
