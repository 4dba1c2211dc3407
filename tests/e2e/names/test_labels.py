"""Labels from cgroups and from the environment."""
import os
import re
import shutil
import subprocess

import pytest

from support.programs import run, wait_until

CONTAINER = "0123456789abcdef" * 4
POD = "11111111-2222-3333-4444-555555555555"


def labels_of(profile, comm, *keys):
    return {
        tuple(sample.labels.get(key) for key in keys)
        for sample in profile.samples
        if sample.labels["comm"] == comm and sample.frames[0].name == "spin"
    }


@pytest.mark.parametrize(
    "path, expected",
    [
        ("web.service", ("web", None, None)),
        ("session-4.scope", ("chain", None, None)),
        (
            f"kubepods-pod{POD.replace('-', '_')}.slice/cri-containerd-{CONTAINER}.scope",
            ("chain", CONTAINER, POD),
        ),
    ],
)
def test_a_cgroup_gives_the_service_container_and_pod(record, chain, make_cgroup, path, expected):
    name, directory = make_cgroup(path)
    script = f"echo $$ > {directory}/cgroup.procs; for i in $(seq 10); do {chain} 0.02; done"
    profile = record("sh", "-c", script).pprof
    assert labels_of(profile, "chain", "cgroup", "service", "container_id", "pod_uid") == {
        (name, *expected)
    }


def test_labels_follow_a_process_to_another_cgroup(daemon, start, chain, make_cgroup):
    target = start(chain, 60)
    for service in "one", "two":
        (make_cgroup(f"{service}.service")[1] / "cgroup.procs").write_text(str(target.pid))
        assert labels_of(daemon.pprof("seconds=0.3"), "chain", "service") == {(service,)}
    assert daemon.folded("label=service=one").of("chain").stacks


def test_one_variable_becomes_a_label_and_nothing_else_is_kept(start_recorder, chain):
    script = f"RANK=0 {chain} 0.2 & RANK=1 RANKING=9 {chain} 0.2 argument-secret; {chain} 0.2; wait"
    profile = (
        start_recorder(
            "--env-label",
            "RANK=rank",
            "--",
            "sh",
            "-c",
            script,
            env={**os.environ, "TOKEN": "variable-secret"},
        )
        .finish()
        .pprof
    )

    assert labels_of(profile, "chain", "rank") == {("0",), ("1",), (None,)}
    assert not any("secret" in text for text in profile.strings)


def test_without_being_asked_no_environment_or_command_line_is_read(smolder, chain, scratch):
    run(
        "strace",
        "-f",
        "-o",
        scratch / "trace",
        "-e",
        "trace=%file",
        smolder,
        "record",
        "--",
        chain,
        0.3,
        check=True,
    )
    trace = (scratch / "trace").read_text()
    assert re.search(r"/proc/\d+/cgroup", trace) and not re.search(
        r"/proc/\d+/(environ|cmdline)", trace
    )


def test_a_name_cut_inside_a_character_is_valid_utf8(record, chain, scratch):
    profile = record(shutil.copy(chain, scratch / "éééééééé"), 0.2).pprof
    assert "ééééééé?" in profile.label_values("thread")


def test_a_process_that_moves_does_not_lend_its_new_labels(daemon, chain, make_cgroup, start):
    (_, old), (_, new) = make_cgroup("launcher.service"), make_cgroup("other.service")
    join = f"echo $$ > {old}/cgroup.procs"
    start("sh", "-c", f"{join}; exec sleep 60")
    for _ in range(10):
        move = f"for i in $(seq 3000); do :; done; echo $$ > {new}/cgroup.procs"
        run("sh", "-ec", f"{join}; {move}", check=True)
        run("sh", "-ec", f"{join}; exec {chain} 0.03", check=True)

    daemon.catch_up()
    assert labels_of(daemon.pprof(), "chain", "service") == {("launcher",)}


def services_of(profile, pid):
    return {sample.labels["service"] for sample in profile.samples if sample.labels["pid"] == pid}


@pytest.mark.parametrize("is_late", [False, True], ids=["from its start", "attached late"])
def test_a_service_has_the_name_that_it_was_started_by(
    start_daemon, start, chain, scratch, make_cgroup, is_late
):
    scope = make_cgroup("by-hand.scope")[1] / "cgroup.procs"
    (scratch / "a-link-with-a-long-name").symlink_to(chain)
    for script in "shop.py", "billing.py":
        (scratch / script).write_text("import time\nwhile True: time.sleep(0.01)")
    (scratch / "parent.py").write_text(
        "import multiprocessing, time\n"
        "if __name__ == '__main__':\n"
        "    multiprocessing.get_context('spawn').Process(target=time.sleep, args=(99,)).start()"
    )
    redis = ["--port", "0", "--unixsocket", scratch / "redis", "--dir", scratch]
    commands = {
        "redis-server": ["/usr/bin/redis-server", *redis],
        "a-link-with-a-long-name": [scratch / "a-link-with-a-long-name", 60],
        "sleep": ["/lib64/ld-linux-x86-64.so.2", "/bin/sleep", 99],
        "shop.py": ["/usr/bin/python3", "-u", scratch / "shop.py", "argument-secret"],
        "billing": ["/usr/bin/python3", "-m", "billing", "argument-secret"],
        "parent.py": ["/usr/bin/python3", "parent.py"],
    }

    daemon = None if is_late else start_daemon()
    enter = ["sh", "-c", f'echo $$ > {scope}; exec "$@"', "sh"]
    pids = {
        start(*enter, *command, cwd=scratch, stdout=subprocess.DEVNULL).pid: name
        for name, command in commands.items()
    }
    worker = wait_until(lambda: run("pgrep", "-f", "import spawn_main").stdout, "a worker starts")
    pids[int(worker)] = "parent.py"
    wait_until((scratch / "redis").exists, "redis has set its title")
    daemon = daemon or start_daemon()

    profile = daemon.pprof("type=wall&seconds=1")
    assert {pid: services_of(profile, pid) for pid in pids} == {
        pid: {name} for pid, name in pids.items()
    }
    assert not any("secret" in text for text in profile.strings)


def test_uid_is_the_real_user(start_recorder, chain):
    command = ["setpriv", "--ruid", 1234, "--euid", 0, chain, 0.2]
    assert labels_of(start_recorder("--", *command).finish().pprof, "chain", "uid") == {(1234,)}
