"""A recording over the double, as a Perfetto file."""
from support.perfetto import Timeline
from support.programs import run


def test_a_graph_launch_has_one_mark_and_an_arrow_to_each_kernel(smolder, double, scratch):
    trace, output = scratch / "graph.trace", scratch / "graph.pftrace"
    command = double / "cases-13", "capture", "replay"
    run(smolder, "trace", "record", "-o", trace, "--", *command, check=True)
    run(smolder, "trace", "export", trace, "-o", output, check=True)

    arrows = [arrow for arrow in Timeline(output.read_bytes()).arrows if arrow[1].name == "node"]
    assert len(arrows) == 1000 and len({id(launch) for launch, _ in arrows}) == 1
    for launch, kernel in arrows:
        assert launch.name == "GPU launch" and kernel.track.endswith("/GPU 0 stream 0")
        assert kernel.end - kernel.begin == 100 and ";replay;" in kernel.stack
