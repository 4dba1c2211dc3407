"""Each kind of code and of name that Node.js has, and code that the collector keeps replacing."""
import json
import re
import subprocess
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.javascript import (
    SCRIPTS,
    assert_whole_and_named,
    javascript_stacks,
    share,
    unsupported_node,
)
from support.programs import wait_until

KINDS = [
    r"main;matches;Builtins_RegExpPrototypeTest;(.*;)?RegExp(;|$)",
    r"main;sorts;Builtins_ArrayPrototypeSort;(Builtins_\w+;)*compare;spin",
    r"main;callsWasm;((Builtins_\w+|WebAssembly);)*WebAssembly;(Builtins_\w+;)*fromWasm;spin",
    r"main;callsAddon;.*;addon_call;napi_call_function;.*;Builtins_JSEntry;.*;fromAddon;spin",
    r"main;\(anonymous kinds\.js:\d+\);Shop\.open;spin",
    r"main;café;spin",
    r"main;合計𠮷;spin",
    r"start_thread;.*;\(anonymous kinds\.js:1\);inWorker;spin",
]


@pytest.mark.statistical
def test_every_kind_of_code_and_of_name(start_node, start_recorder, workload):
    addon = workload("javascript/addon.c", "-shared", "-fPIC", name="addon.node")
    target = start_node("--no-turbo-inlining", SCRIPTS / "kinds.js", addon)
    recording = start_recorder("-p", target.pid, "-d", 1).finish()

    assert_whole_and_named(recording.folded, 0.98)
    for kind in KINDS:
        assert recording.folded.matching(f";{kind}(;|$)").stacks, (kind, recording.folded)

    calls = {call for stack in javascript_stacks(recording.pprof) for call in stack}
    assert {call[1:] for call in calls if call.name == "generated"} >= {
        ("a" * 20 + "é合" * 20 + ".js", 6, 5),
        (("xy" * 20)[1:], 106, 105),
    }


def test_a_thread_that_was_parked_before_us_has_the_runtimes_own_stack(start_node, start_recorder):
    target = start_node(SCRIPTS / "parked.js")
    own = [site for site in json.loads(target.greeting)[::-1] if site[1]]
    wait_until(lambda: "futex" in Path(f"/proc/{target.pid}/wchan").read_text(), "it parks")

    recording = start_recorder("-p", target.pid, "-t", "wall", "-d", 0.3).finish()
    assert recording.folded.matching(r";_start;.*;park;.*AtomicsWait").stacks, recording.folded

    [stack] = [stack for stack in javascript_stacks(recording.pprof, tid=target.pid) if stack]
    assert [[call.name, call.file, call.line] for call in stack] == own


def generations_of(stack):
    """What each frame says about the generation that it belongs to, as (number, modulus)."""
    for call in stack:
        if found := re.fullmatch(r"lane(\d)", call.name):
            yield int(found[1]), 7
        elif found := re.fullmatch(r"(outer|inner)(\d+)", call.name):
            yield int(found[2]), 10**6
            yield from ((int(number), 10**6) for number in re.findall(r"\d+", call.file))
            yield from ((line - 1, 50) for line in (call.line, call.start_line) if line)


def is_consistent(stack):
    claims = sorted(generations_of(stack), key=lambda claim: -claim[1])
    return all(claims[0][0] % modulus == number for number, modulus in claims)


@pytest.mark.statistical
def test_a_name_is_never_that_of_a_function_that_had_the_same_memory(
    start_node, start_recorder, node
):
    flags = "--expose-gc", "--stress-compaction", "--no-compilation-cache"
    targets = {
        "compaction": start_node(*flags, SCRIPTS / "churn.js", 30, stdin=subprocess.PIPE),
        "workers": start_node(SCRIPTS / "churn.js", 8, "workers", stdin=subprocess.PIPE),
    }
    recorder = start_recorder("-p", ",".join(str(target.pid) for target in targets.values()))
    for target in targets.values():
        target.stdin.close()
    recording = recorder.finish()

    for name, target in targets.items():
        stacks = javascript_stacks(recording.pprof, pid=target.pid)
        stacks = Counter({stack: stacks[stack] for stack in stacks if any(generations_of(stack))})
        named = share(stacks, lambda stack: stack[-1].name.startswith(("inner", "outer")))
        count = len({call.file for stack in stacks for call in stack if "generation" in call.file})

        print(f"figure: {node.version} {name}: {named:.2%} named, in {count} generations")
        assert count >= 2
        wrong = [stack for stack in stacks if not is_consistent(stack)]
        assert not wrong, "\n".join(str([call[:3] for call in stack[-4:]]) for stack in wrong)


def test_a_first_sample_never_gets_the_name_of_a_later_script(start_node, start_recorder):
    flags = "--expose-gc", "--no-opt", "--no-compilation-cache"
    target = start_node(*flags, SCRIPTS / "churn.js", 10**6, "padded", stdin=subprocess.PIPE)
    target.stdin.close()

    stacks = javascript_stacks(start_recorder("-p", target.pid, "-d", 0.5).finish().pprof)
    stacks = [stack for stack in stacks if any(generations_of(stack))]
    assert stacks and not [stack for stack in stacks if not is_consistent(stack)]


@pytest.mark.statistical
def test_one_request_to_the_daemon_finds_a_slow_handler(start_node, start_daemon, node):
    server = start_node(SCRIPTS / "slow_handler.js")
    daemon = start_daemon("--pid", server.pid, "--hz", 499)

    with ThreadPoolExecutor() as pool:
        profile = pool.submit(daemon.folded, "seconds=1&frames=managed")
        while not profile.done():
            for path in "", "checkout":
                urllib.request.urlopen(f"http://127.0.0.1:{int(server.greeting)}/{path}").read()

    folded = profile.result().matching(";parserOnIncoming;")
    assert folded.share(folded.matching(r";checkout;checkDiscounts$")) > 0.5, folded
    assert not folded.matching("Builtins_|uv_run").stacks
    assert node.version in json.dumps(daemon.status())


def test_an_unknown_layout_gives_marked_stacks_and_no_names(node, scratch, record):
    command = unsupported_node(node.path, scratch)
    recording = record(*command, "--jitless", SCRIPTS / "split.js", 20000, 0.1, cwd=scratch)

    assert "unknown JavaScript version" in recording.stderr and "unusual build" in recording.stderr
    assert recording.folded.matching(r"\[truncated: unreadable JavaScript frame\]").stacks
    assert not recording.folded.matching(";(leaf|inner|round)(;|$)").stacks
