"""Labels from cgroups and from the environment."""
import os
import re
import shutil

import pytest

from support.programs import run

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
        run("sh", "-c", f"{join}; for i in $(seq 3000); do :; done; echo $$ > {new}/cgroup.procs")
        run("sh", "-c", f"{join}; exec {chain} 0.03")

    daemon.catch_up()
    assert labels_of(daemon.pprof(), "chain", "service") == {("launcher",)}
