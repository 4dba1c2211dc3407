"""GPU time, pushed beside the other types."""
from support.gpu import resume, wait_for_state
from support.programs import wait_until

GPU = "gpu:gpu:nanoseconds:gpu:nanoseconds"


def test_gpu_time_is_pushed_as_a_type_of_its_own(start_daemon, start_cases, server, scratch):
    daemon = start_daemon("--push-url", server.url, "--window", 1, "--label", f"run={scratch.name}")
    process = start_cases("start", "pause_here", "first_caller", "pause_here")
    wait_for_state(daemon, process.pid, "recorded")
    resume(process)

    def total(type_id, **labels):
        return server.total(type_id, run=scratch.name, service_name="cases-13", **labels)

    wait_until(lambda: total("offcpu:offcpu:nanoseconds:offcpu:nanoseconds") > 1e9, "it waits")
    wait_until(lambda: total(GPU) >= 10000, "its work has come")
    assert total(GPU) == total(GPU, gpu="0") == 10000
