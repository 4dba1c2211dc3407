"""Real programs from npm, compared with `node --cpu-prof`. Only make test-nodes runs these."""
import os
import re
import subprocess
from collections import Counter

import pytest

from support.javascript import (
    SCRIPTS,
    assert_whole_and_named,
    copy_node,
    javascript_stacks,
    npm_modules,
    own_profile_stacks,
)
from support.programs import run


@pytest.fixture(scope="session")
def modules():
    return npm_modules()


def self_shares(stacks):
    """The share of each function itself, with the native code that it calls."""
    functions = Counter()
    for stack, value in stacks.items():
        calls = [call for call in stack if call.start_line]

        # Node's profiler samples elapsed time, and a write to a socket often gives up the CPU.
        if calls and "stream_base_commons" not in calls[-1].file:
            functions[calls[-1].file, calls[-1].start_line] += value
    return Counter({function: functions[function] / functions.total() for function in functions})


def assert_hottest_agree(node, recording, own_path):
    """These profiles are flat, so chance decides the order. The ten's total share is steadier."""
    # Node's profiler keeps garbage collection apart, and does not see itself write its file.
    recording.pprof.samples = [
        sample
        for sample in recording.pprof.samples
        if not any(re.search("CollectGarbage|EndStartedProfilers", f.name) for f in sample.frames)
    ]
    ours = self_shares(javascript_stacks(recording.pprof))
    theirs = self_shares(own_profile_stacks(own_path))
    ten = dict(theirs.most_common(10))
    their_share, our_share = sum(ten.values()), sum(ours[function] for function in ten)

    print(
        f"figure: {node.version}: the ten hottest in --cpu-prof have {their_share:.1%} there and "
        f"{our_share:.1%} here, and {len(ten.keys() & dict(ours.most_common(10)))} are in our ten"
    )
    assert their_share / 2 < our_share < their_share * 2, (ours.most_common(10), ten)


def own_profiler(node, scratch):
    """Node's profiler charges an inlined leaf to its caller, so the two are compared with none."""
    inlining = ["--no-turbo-inlining", *["--no-maglev-inlining"] * node.has_maglev]
    return [*inlining, "--cpu-prof", f"--cpu-prof-dir={scratch}", "--cpu-prof-name=own"]


@pytest.fixture
def compile_typescript(node, modules, record):
    compiler = modules / "typescript" / "lib"
    arguments = compiler / "tsc.js", "--noEmit", "--lib", "es2020", compiler / "typescript.d.ts"
    return lambda *flags: record(node.path, *flags, *arguments)


@pytest.fixture
def serve(node, modules, start, start_node, start_recorder):
    def profile(*flags):
        environment = {**os.environ, "NODE_PATH": str(modules)}
        server = start_node(*flags, SCRIPTS / "shop.js", env=environment, stdin=subprocess.PIPE)
        recorder = start_recorder("-p", server.pid)
        start(node.path, SCRIPTS / "shop.js", server.greeting.strip())

        with pytest.raises(subprocess.TimeoutExpired):
            server.wait(3)
        server.stdin.close()
        return recorder.finish()

    return profile


@pytest.mark.statistical
def test_the_typescript_compiler_is_whole_and_named(compile_typescript):
    assert_whole_and_named(compile_typescript().folded, 0.98)


@pytest.mark.statistical
def test_a_stripped_node_has_its_builtins_and_its_baseline_lines(node, scratch, record):
    copy, command = copy_node(node.path, scratch)
    run("strip", copy, check=True)
    flags = "--no-opt", "--always-sparkplug", *["--no-maglev"] * node.has_maglev
    recording = record(*command, *flags, SCRIPTS / "split.js", 2000, 0.2, cwd=scratch)

    assert recording.folded.matching(r";Builtins_JSEntry;.*;inner;leaf;Builtins_MathImul$").stacks
    calls = {call for stack in javascript_stacks(recording.pprof) for call in stack}
    assert any(call.line == call.start_line + 1 for call in calls if call.name == "leaf")


@pytest.mark.statistical
def test_express_under_load_is_whole_and_named(serve):
    folded = serve().folded
    assert folded.matching(r";uv_run;.*;parserOnIncoming;.*;handle;.*;json;").stacks
    assert_whole_and_named(folded, 0.98)


@pytest.mark.statistical
def test_the_typescript_compilers_hottest_functions(compile_typescript, node, scratch):
    assert_hottest_agree(node, compile_typescript(*own_profiler(node, scratch)), scratch / "own")


@pytest.mark.statistical
def test_the_hottest_functions_of_express(serve, node, scratch):
    assert_hottest_agree(node, serve(*own_profiler(node, scratch)), scratch / "own")
