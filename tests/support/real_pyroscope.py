"""A real Pyroscope behind a relay, so that tests can script the same faults for it."""
import http.client
import json
import os
import threading
import time
import urllib.parse
import urllib.request
from collections import Counter

from support.pprof import Message
from support.push_requests import TEST_TYPE, field, make_profile, make_series
from support.pyroscope import PATH, SERIES_PATH, Listener, label_pairs, unpack_profile

COMPACTION_PATIENCE = 1200


def post(url, body, path=PATH, codec="proto"):
    """Returns the status, and the server's message or a query's result."""
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=120)
    try:
        connection.request("POST", path, body, {"Content-Type": f"application/{codec}"})
        reply = connection.getresponse()
        result = json.loads(reply.read() or "null")
        return reply.status, result if reply.status == 200 else result["message"]
    finally:
        connection.close()


def ask(url, path, query):
    return post(url, json.dumps(query).encode(), path, "json")


def make_too_old(series):
    """Of a repeated field, protobuf takes the last."""
    return make_series(dict(label_pairs(series)), unpack_profile(series) + field(9, 10**18))


class RealServer(Listener):
    """The server is on loopback and needs no authentication. Its query API gives the totals."""

    def __init__(self, url):
        self.upstream = url.rstrip("/")
        with urllib.request.urlopen(f"{self.upstream}/api/v1/status/config") as reply:
            self.storage = "v1" if b"write_path: ingester" in reply.read() else "v2"
        super().__init__()

    def take(self, body, action):
        if self.refused:
            body = b"".join(map(self.spoil_if_refused, Message(body).fields[1]))
        if action == "cut":
            threading.Thread(target=post, args=[self.upstream, body]).start()
            return None

        began = time.monotonic()
        answer = post(self.upstream, body)
        self.busy_seconds += time.monotonic() - began
        return answer

    def answer(self, path, query):
        return ask(self.upstream, path, query)

    def spoil_if_refused(self, packed):
        series = Message(packed)
        is_refused = dict(label_pairs(series))["service_name"] in self.refused
        return make_too_old(series) if is_refused else field(1, packed)

    def compact(self):
        """
        Returns once a profile that is sent now, and again, counts once. The server compacts in
        order of arrival, and only as further profiles come.
        """
        labels = {"service_name": f"canary-{os.urandom(4).hex()}"}
        canary = make_series(labels, make_profile({"canary": 1}, time.time_ns()))
        deadline = time.monotonic() + COMPACTION_PATIENCE

        assert post(self.upstream, canary)[0] == post(self.upstream, canary)[0] == 200
        while self.total(TEST_TYPE, **labels) != 1:
            assert time.monotonic() < deadline, "the server never compacted"
            filler = make_series({"service_name": "filler"}, make_profile({"f": 1}, time.time_ns()))
            assert post(self.upstream, filler)[0] == 200

    def totals(self, type_id, **labels):
        """By service."""
        selector = ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items())
        now = time.time_ns() // 10**6
        query = {
            "profileTypeID": type_id,
            "labelSelector": f"{{{selector}}}",
            "groupBy": ["service_name"],
            "start": now - 3 * 3600_000,
            "end": now + 120_000,
            "step": 60,
        }
        status, result = self.answer(SERIES_PATH, query)
        assert status == 200, result
        return Counter(
            {
                series["labels"][0]["value"]: round(sum(p["value"] for p in series["points"]))
                for series in result.get("series", [])
            }
        )

    def total(self, type_id, **labels):
        return sum(self.totals(type_id, **labels).values())

    def assert_nothing_came_twice(self):
        """Here only the totals can tell."""
