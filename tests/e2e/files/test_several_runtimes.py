"""Profiles that have the frames of several runtimes."""
import re

import pytest

from support.synthetic import Place, Writer

FUNCTIONS = {"java": "Cart.total", "javascript": "render", "python": "train"}


@pytest.fixture
def host(scratch):
    profile = Writer()
    for runtime, name in FUNCTIONS.items():
        profile.add(["main", Place(name, f"[{runtime}]", "source"), "memcpy"], 1)
    return profile.save(scratch / "host.pprof")


def test_each_runtime_can_be_shown_alone_after_a_round_trip(flamegraph, host, scratch):
    def fold(*arguments):
        return set(flamegraph(*arguments, "--format", "folded").stdout.splitlines())

    saved, folded = scratch / "saved.pb.gz", scratch / "saved.folded"
    for path in saved, folded:
        flamegraph(host, "-o", path, check=True)

    assert fold(saved, "--frames", "managed") == {f"{name} 1" for name in FUNCTIONS.values()}
    assert fold(saved, "--frames", "java") == {"Cart.total 1", "[no Java frames] 2"}
    assert fold("diff", folded, saved, "--unit", "ns", "--frames", "javascript") == {
        "render 1 1",
        "[no JavaScript frames] 2 2",
    }


def test_py_spys_frames_do_not_pass_for_another_runtimes(flamegraph, scratch):
    path = scratch / "spy.folded"
    path.write_text("main (a.py:3);work (a.py);memcpy 5\n")

    for view, kept in ("python", "main (a.py:3);work (a.py)"), ("java", "[no Java frames]"):
        assert flamegraph(path, "--frames", view, "--format", "folded").stdout == f"{kept} 5\n"


def test_svg_gives_each_runtime_its_own_colour(flamegraph, host):
    picture = flamegraph(host, "--format", "svg").stdout
    found = dict(re.findall(r"<title>(\S+) .*?fill=\"#(\w+)", picture))
    colours = [bytes.fromhex(found[name]) for name in FUNCTIONS.values()]

    for index, colour in enumerate(colours):
        assert all(max(abs(a - b) for a, b in zip(colour, other)) > 30 for other in colours[:index])
