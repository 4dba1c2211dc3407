"""GPU time under PHP's frames, over the double of CUDA."""

import pytest

from support.interpreters import GUEST, launch_times, php_settings, times_by_line
from support.workloads import SOURCES


@pytest.mark.parametrize("jit", [None, "tracing", "function"])
def test_every_nanosecond_is_under_its_caller(start_recorder, php, jit):
    command = php.path, *php_settings(php, jit), SOURCES / "php" / "launches.php"
    recorder = start_recorder("-t", "gpu", "--", "env", f"LD_PRELOAD={GUEST}", *command)
    recording = recorder.finish()
    profile = recording.pprof

    # PHP would print a warning if a launch had changed errno.
    assert recording.stdout == ""
    assert launch_times(profile, "[php]") == {
        "{main};Model::attend;proc_nice": 500 * (1001 + 30),
        "{main};Model::project;array_map;project_one;proc_nice": 1000 * 50007,
        "{main};batches;proc_nice": 7,
        "{main};{eval};proc_nice": sum(range(10, 40)),
        **({"in_fiber;proc_nice": 11} if php.version >= "8.1" else {}),
    }
    assert times_by_line(profile, "Model::attend") == {"first": 500 * 1001, "second": 500 * 30}
    for sample in profile.samples:
        assert all(f.line == sample.values[-1] + 1 for f in sample.frames if f.name == "{eval}")
