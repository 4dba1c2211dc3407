"""Probes that take the stacks of a Node.js, whose stepper is loaded only once it is needed."""
import subprocess

from support.javascript import SCRIPTS
from support.probes import options_for, with_own_libc
from support.programs import wait_until
from support.steppers import steppers_of
from support.timelines import having

TRACEPOINT = "tp:syscalls:sys_enter_getpriority (stack) | name:entered |"


def test_the_stepper_of_a_command_is_loaded_before_it_starts(node, start_tracer):
    # It has no JavaScript frame while it waits for its script.
    tracer = start_tracer("--probe", TRACEPOINT, "--", node.path, "-", stdin=subprocess.PIPE)

    assert steppers_of(tracer.process.pid) == {"v8"}
    tracer.finish()


def test_no_hit_is_lost_or_doubled_as_the_stepper_is_loaded(node, start_tracer, scratch):
    probes = options_for(TRACEPOINT, f"u:getpriority (stack, path:{scratch}/libc.so.6)")
    command = "sh", "-c", 'read go && exec "$@"', "sh", node.path, SCRIPTS / "asks.js"
    environment = with_own_libc(scratch)
    tracer = start_tracer(*probes, "--", *command, stdin=subprocess.PIPE, env=environment)
    assert steppers_of(tracer.process.pid) == set()

    print("go", file=tracer.process.stdin, flush=True)
    wait_until(lambda: steppers_of(tracer.process.pid) == {"v8"}, "the stepper is loaded")
    timeline = tracer.finish()

    for name in "entered", "getpriority":
        stacks = [hit["stack"] for hit in having(timeline.events, "probe", name=name)]
        assert len(stacks) == int(timeline.stdout)
        assert any(";tick;ask;getPriority;" in ";".join(stack) for stack in stacks)
