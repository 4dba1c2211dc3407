"""Memory arrives as Pyroscope's own types. The receiver and a real server must both pass these."""
import os
import time

import pytest

from support.memory_windows import BEFORE_FIRST, SECOND, Window, store_leak
from support.programs import run
from support.pushing import await_backlog, figures
from support.pyroscope import SERIES_PATH, STORAGES, TYPES_PATH

ALLOC_OBJECTS = "memory:alloc_objects:count:space:bytes"
ALLOC_SPACE = "memory:alloc_space:bytes:space:bytes"
INUSE_OBJECTS = "memory:inuse_objects:count:space:bytes"
INUSE_SPACE = "memory:inuse_space:bytes:space:bytes"

pytestmark = pytest.mark.parametrize("server", STORAGES, indirect=True)


@pytest.fixture
def push(start_daemon, start, server, scratch):
    """Pushes the history in `scratch`, and returns a function that gives a type's points."""

    def push_history():
        host = os.urandom(4).hex()
        position = f"1 {BEFORE_FIRST:019} {0:019} {0:019}\n"
        (scratch / "data" / "v1" / "pushed").write_text(position)
        run("chown", "-R", "nobody", scratch / "data", check=True)
        daemon = start_daemon(
            *("--data-dir", scratch / "data", "--user", "nobody", "--type", "wall"),
            *("--pid", start("sleep", 3600).pid, "--push-url", server.url),
            *("--label", f"host={host}"),
        )
        await_backlog(daemon)
        assert figures(daemon)["series"]["rejected"] == figures(daemon)["unchecked_series"] == 0

        def points(type_id, window):
            """By service, the totals of the profiles in the window's first second."""
            query = {"profileTypeID": type_id, "labelSelector": f'{{host="{host}"}}'}
            query |= {"groupBy": ["service_name"], "step": 0.001, **first_second(window)}
            _, result = server.answer(SERIES_PATH, query)
            return {
                series["labels"][0]["value"]: [
                    point["value"] for point in series["points"] if int(point["timestamp"]) % 2 == 0
                ]
                for series in result.get("series", [])
            }

        return points

    return push_history


def first_second(window):
    return {"start": window.begin // 10**6 - 100, "end": window.begin // 10**6 + 1000}


def test_each_window_arrives_once_as_four_types_though_an_answer_is_lost(push, server, scratch):
    windows = store_leak(scratch / "data", 2)
    server.script = ["lose"]
    points = push()

    for number, window in enumerate(windows, 1):
        assert points(ALLOC_OBJECTS, window) == {"app": [5010]}
        assert points(ALLOC_SPACE, window) == {"app": [90_000]}
        assert points(INUSE_OBJECTS, window) == {"app": [10 * number + 1]}
        assert points(INUSE_SPACE, window) == {"app": [10_000 * number + 500_000]}

    _, result = server.answer(TYPES_PATH, first_second(windows[0]))
    assert not [each for each in result["profileTypes"] if "heap" in each["ID"]]


def test_a_large_heap_is_one_profile_with_its_whole_total(push, scratch):
    window = Window((int(time.time()) - 60) * SECOND)
    for number in range(1, 16_002):
        stack = f"outer{number // 128} inner{number % 128}"
        window.put("heap", stack, 1, number).put("alloc", stack, 1, number)
    window.store(scratch / "data", 1)
    points = push()

    total = sum(range(16_002))
    assert points(INUSE_SPACE, window) == {"app": [total]}
    assert points(INUSE_OBJECTS, window) == {"app": [16_001]}
    parts = points(ALLOC_SPACE, window)["app"]
    assert len(parts) == 2 and sum(parts) == total
