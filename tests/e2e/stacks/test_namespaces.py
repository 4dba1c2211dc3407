"""Inside a PID namespace, only that namespace is read or shown."""
import pytest

from support.folded import Folded
from support.pprof import Profile
from support.programs import run


@pytest.mark.statistical
def test_a_profiler_in_a_namespace_sees_its_own_and_deeper_ones(smolder, start, workload, scratch):
    outside, beside, deeper = (
        workload("chain.c", name=name) for name in ("outside", "beside", "deeper")
    )
    start(outside, 60)
    script = f"""
        {beside} 60 & beside=$!
        unshare -pf {deeper} 60 &
        until pgrep -x deeper; do sleep 0.05; done
        echo $beside
        strace -f --seccomp-bpf -o {scratch}/trace -e trace=%file \
            {smolder} record -a -F 997 -d 2 -o {scratch}/out.folded -o {scratch}/out.pb.gz
    """
    result = run("unshare", "-pf", "--mount-proc", "sh", "-c", script, check=True)

    folded = Folded.parse((scratch / "out.folded").read_text())
    samples = Profile((scratch / "out.pb.gz").read_bytes()).samples
    for name, pid in zip(("deeper", "beside"), result.stdout.split(), strict=True):
        folded.of(name).assert_chain("a", "b", "spin")
        assert {
            (sample.labels["pid"], sample.labels["tid"])
            for sample in samples
            if sample.labels["comm"] == name
        } == {(int(pid), int(pid))}

    trace = (scratch / "trace").read_text()
    assert "map_files" in trace and "outside" not in trace
    assert not folded.matching("outside").stacks
