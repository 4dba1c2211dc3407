"""GPU launches and work on a timeline, over the double."""
from collections import Counter

from support.timelines import having


def test_each_piece_of_work_has_its_launch_stream_and_stack(start_tracer, double):
    cases = "through_runtime", "through_driver", "threads", "capture", "replay"
    events = start_tracer("--", double / "cases-13", *cases).finish().events
    work = having(events, "gpu_work")

    places = Counter((e["name"], e["duration_ns"], e["device"], e["stream"]) for e in work)
    assert places == {
        ("void math::scale<float, 4>(float*, int)", 1001, 0, 0): 1,
        ("Memcpy HtoD", 2002, 0, 1): 1,
        ("Memset", 3003, 0, 2): 1,
        ("plain_kernel", 4004, 1, 8): 1,
        ("Memcpy DtoH", 5005, 1, 9): 1,
        ("Memcpy PtoP", 6006, 0, 0): 1,
        ("Memset", 7007, 0, 0): 1,
        **{("shared_kernel", 1 + number, number // 2, 4 * number): 2000 for number in range(4)},
        ("node", 100, 0, 0): 1000,
    }

    launches = {event["correlation"]: event for event in having(events, "gpu_launch")}
    for event in work:
        launch = launches[event["correlation"]]
        assert (launch["time_ns"], launch["tid"]) == (event["launched_ns"], event["tid"])
    assert all("replay" in event["stack"] for event in having(work, "gpu_work", name="node"))


def test_work_that_cannot_be_placed_is_marked(start_tracer, double):
    events = start_tracer("--", double / "cases-13", "odd_times").finish().events
    assert sum(e["count"] for e in having(events, "lost", reason="GPU work without times")) == 2
