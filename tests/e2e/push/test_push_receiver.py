"""What Pyroscope does with a push. The receiver and a real server must both pass these."""
import os
import time

import pytest

from support.push_requests import TEST_TYPE, make_profile, make_series
from support.pyroscope import SERIES_PATH, STORAGES, TYPES_PATH
from support.real_pyroscope import ask, post

pytestmark = pytest.mark.parametrize("server", STORAGES, indirect=True)


@pytest.fixture
def sender(server):
    """These tests make the mistakes that the receiver otherwise reports."""

    class Sender:
        run, now = os.urandom(4).hex(), time.time_ns() // 10**9 * 10**9

        def series(self, service, function="f", offset=0, values=None):
            profile = make_profile(values or {function: 1}, self.now + offset)
            return make_series({"service_name": f"{service}-{self.run}", "run": self.run}, profile)

        def send(self, *series):
            return post(server.url, b"".join(series))

        def totals(self):
            found = server.totals(TEST_TYPE, run=self.run)
            return {name.rsplit("-", 1)[0]: total for name, total in found.items()}

    server.is_strict = False
    return Sender()


def test_labels_and_time_are_a_profiles_identity(server, sender):
    for number, name in enumerate("abc"):
        assert sender.send(
            sender.series("same time", name),
            sender.series("a nanosecond apart", name, number),
            sender.series("a millisecond apart", name, number * 10**6),
            sender.series("older after newer", name, -number * 10**10),
            sender.series("sent again"),
        ) == (200, None)
    assert sender.send(*(sender.series("one request", name) for name in "abc")) == (200, None)

    kept = dict.fromkeys(["a millisecond apart", "older after newer"], 3)
    kept |= dict.fromkeys(["a nanosecond apart", "one request"], 3 if server.storage == "v2" else 1)
    repeated = ["same time", "sent again"]

    # A real server may have begun to compact already.
    before = sender.totals()
    assert before.items() >= kept.items()
    if server.storage == "v2" and "real" not in STORAGES:
        assert [before[name] for name in repeated] == [3, 3]

    server.compact()
    assert sender.totals() == kept | dict.fromkeys(repeated, 1)


def test_a_query_gives_each_services_total_at_each_millisecond(server, sender):
    parts = [("a", 0, 1), ("a", 2, 10**13 + 1), ("b", 0, 7)]
    series = [sender.series(name, "f", at * 10**6 + 700, {"f": total}) for name, at, total in parts]
    assert sender.send(*series) == (200, None)

    now = sender.now // 10**6
    span = {"start": now - 100, "end": now + 102}
    status, result = ask(server.url, TYPES_PATH, span)
    assert status == 200 and TEST_TYPE in [each["ID"] for each in result["profileTypes"]]

    query = {"profileTypeID": TEST_TYPE, "groupBy": ["service_name"], "step": 0.001, **span}
    assert ask(server.url, SERIES_PATH, query | {"labelSelector": '{run="other"}'}) == (200, {})

    _, result = ask(server.url, SERIES_PATH, query | {"labelSelector": f'{{run="{sender.run}"}}'})
    found = [
        (each["labels"][0]["value"][0], int(point["timestamp"]) - now, point["value"])
        for each in result["series"]
        for point in each["points"]
    ]
    # The v1 storage may repeat a total in the next millisecond.
    assert sorted(point for point in found if point[1] % 2 == 0) == parts


def test_a_request_past_the_burst_is_stored_in_part(server, sender):
    values = {f"{number:09000}": 1 for number in range(100)}
    status, message = sender.send(*(sender.series(name, values=values) for name in "abcd"))

    assert status == 429 and message.startswith("push rate limit ")
    assert list(sender.totals().values()) == [100, 100]


def test_a_good_series_is_stored_beside_old_ones_and_only_one_error_is_told(server, sender):
    old = [sender.series(name, offset=-4 * 10**12) for name in "ab"]
    status, message = sender.send(sender.series("good"), *old)

    assert status == 400
    assert sum(f'service_name="{name}-{sender.run}"' in message for name in "ab") == 1
    assert sender.totals() == {"good": 1}


def test_only_the_v2_storage_keeps_each_request_waiting(server, sender):
    """It answers at the next flush, so the first request may find one about to happen."""
    for number in range(5):
        assert sender.send(sender.series(f"single {number}")) == (200, None)
    assert sender.send(*(sender.series(f"batched {number}") for number in range(80))) == (200, None)

    assert len(sender.totals()) == 85
    assert server.storage == "v1" or server.busy_seconds > 2
