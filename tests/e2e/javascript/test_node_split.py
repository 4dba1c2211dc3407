"""A workload whose true stacks and split are known, in each of V8's tiers."""
import math

import pytest

from support.folded import assert_sampled_share
from support.javascript import SCRIPTS, javascript_stacks, own_profile_stacks, share
from support.programs import run, wait_until

SPLIT = SCRIPTS / "split.js"
LINES = [""] + SPLIT.read_text().splitlines()
CHAINS = [("main", "round", caller, "total", "inner", "leaf") for caller in ("often", "seldom")]


def marked_line(name):
    return next(number for number, line in enumerate(LINES) if line.endswith(f"// {name}"))


def first_line(name):
    starts = f"function {name}(", f"  {name}("
    return next(number for number, line in enumerate(LINES) if line.startswith(starts))


def from_main(stack):
    names = [call.name for call in stack]
    return stack[names.index("main") :] if "main" in names else ()


def names_of(stack):
    return tuple(call.name for call in from_main(stack))


def is_exact(stack):
    return names_of(stack) in CHAINS and all(
        (call.file, call.start_line) == (str(SPLIT), first_line(call.name))
        for call in from_main(stack)
    )


def has_right_lines(stack):
    return is_exact(stack) and all(call.line == marked_line(call.name) for call in from_main(stack))


def is_impossible(stack):
    names = names_of(stack)
    return not names or all(names != chain[: len(names)] for chain in CHAINS)


def has_true_callers(stack):
    return names_of(stack)[:5] in [chain[:5] for chain in CHAINS]


def any_frame_is(sample, name):
    return any(frame.name == name for frame in sample.frames)


def has_stepper(daemon):
    """Until it has, BPF leaves every stack with a JavaScript frame unfinished."""
    before = daemon.status()
    daemon.catch_up()
    after = daemon.status()
    finished, captures = (after[name] - before[name] for name in ("finished_in_bpf", "captures"))
    return finished > 0.8 * captures > 0


def without_inlining(node):
    return ["--no-turbo-inlining", *["--no-maglev-inlining"] * node.has_maglev]


def tiers(node):
    if node.major < 20:
        return {
            "interpreter": ["--no-opt", "--no-sparkplug"],
            "baseline": ["--no-opt", "--always-sparkplug"],
            "TurboFan": [],
        }

    maglev = {"Maglev": ["--max-opt=2"]} if node.has_maglev else {}
    return {"interpreter": ["--max-opt=0"], "baseline": ["--max-opt=1"], **maglev, "TurboFan": []}


@pytest.fixture
def profile_together(start_node, start_daemon):
    """Runs split.js with each list of flags at once. Gives the stacks of each main thread."""

    def profile(flags, steps):
        # With every CPU busy, the daemon would take long to load the stepper.
        daemon = start_daemon("--hz", 997, "--type", "cpu")
        pids = {}
        for name in flags:
            pids[name] = start_node(*flags[name], SPLIT, steps, 600).pid
            wait_until(lambda: len(pids) > 1 or has_stepper(daemon), "BPF has the stepper")

        found = daemon.pprof("seconds=1.2")
        found.samples = [
            sample
            for sample in found.samples
            if sample.labels.get("pid") in pids.values()
            and not any_frame_is(sample, "start_thread")
        ]
        whole = [sample for sample in found.samples if any_frame_is(sample, "_start")]
        assert sum(sample.values[-1] for sample in whole) / 1e9 > 0.98 * found.seconds
        return {name: javascript_stacks(found, pid=pid) for name, pid in pids.items()}

    return profile


@pytest.mark.statistical
def test_every_tier_has_exactly_its_frames_and_lines_without_inlining(profile_together, node):
    flags = {tier: without_inlining(node) + own for tier, own in tiers(node).items()}
    flags["interpreter for perf"] = [*flags["interpreter"], "--interpreted-frames-native-stack"]

    for tier, stacks in profile_together(flags, 20000).items():
        exact, lines = share(stacks, is_exact), share(stacks, has_right_lines)
        print(f"figure: {node.version} {tier}: {exact:.2%} exact, {lines:.2%} with every line")
        assert exact >= 0.98 and lines >= 0.95, stacks.most_common(8)


@pytest.mark.statistical
def test_no_caller_is_skipped_in_prologues_epilogues_and_builtins(profile_together, node):
    """With calls this short, much of the time is spent where there is no whole frame."""
    flags = {tier: without_inlining(node) + own for tier, own in tiers(node).items()}

    for tier, stacks in profile_together(flags, 1).items():
        impossible = share(stacks, is_impossible)
        print(f"figure: {node.version} {tier}: {impossible:.2%} impossible")
        assert impossible < 0.01, [names_of(stack) for stack in stacks if is_impossible(stack)]


@pytest.mark.statistical
def test_inlined_callers_are_known_as_often_as_in_nodes_own_profile(
    profile_together, node, scratch
):
    run(node.path, "--cpu-prof", "--cpu-prof-name=own", SPLIT, 2000, 1, cwd=scratch, check=True)
    own = own_profile_stacks(scratch / "own")
    own = type(own)({stack: count for stack, count in own.items() if from_main(stack)})
    theirs = share(own, has_true_callers)

    flags = {"default": []} | ({"Maglev": ["--max-opt=2"]} if node.has_maglev else {})
    for name, stacks in profile_together(flags, 2000).items():
        ours, impossible = share(stacks, has_true_callers), share(stacks, is_impossible)
        often, seldom = (
            share(stacks, lambda stack: caller in names_of(stack)) for caller in ("often", "seldom")
        )
        print(
            f"figure: {node.version} {name}: {ours:.2%} has its true callers (--cpu-prof: "
            f"{theirs:.2%}), {share(stacks, is_exact):.2%} its leaf too, {impossible:.2%} is "
            f"impossible, {often / (often + seldom):.2%} is under often"
        )

        samples = stacks.total() / 1e9 * 997
        error = math.sqrt(theirs * (1 - theirs) / own.total() + ours * (1 - ours) / samples)
        assert ours >= theirs - max(0.01, 5 * error)
        assert impossible < 0.01
        assert_sampled_share(often / (often + seldom), 0.75, samples)
