"""
Stands in for Pyroscope's push API, and two of its queries, on loopback. It refuses what the
server's source says it would, and stores, loses and delays what a real one was measured to.
test_push_receiver.py checks that.
"""
import base64
import bisect
import gzip
import json
import math
import os
import re
import ssl
import threading
import time
import urllib.parse
from collections import Counter, defaultdict, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.pprof import Message, Profile

PATH = "/push.v1.PusherService/Push"
TYPES_PATH = "/querier.v1.QuerierService/ProfileTypes"
SERIES_PATH = "/querier.v1.QuerierService/SelectSeries"
BURST = 2 << 20
RATE = 4 << 20

# The v2 storage answers once it has flushed. 80 series took one flush, and 600 took six.
FLUSH_SECONDS = 0.5
SERIES_PER_FLUSH = 100
V1_SECONDS_PER_SERIES = 0.00025

CODES = {400: "invalid_argument", 429: "resource_exhausted", 503: "unavailable"}

REAL_URL = os.environ.get("SMOLDER_PYROSCOPE_URL")
STORAGES = ["real"] if REAL_URL else ["v2", "v1"]

Request = namedtuple("Request", "time path headers body")
Push = namedtuple("Push", "labels profile type_id size")
# One series' samples at one time. A sample's own labels make it part of another series.
Row = namedtuple("Row", "type_id labels time flush values")


class Refusal(Exception):
    pass


def require(holds, message, status=400):
    if not holds:
        raise Refusal(status, message)


def check_labels(labels):
    require(len(labels) <= 30, "too many labels")
    for name, value in labels.items():
        require(re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]{0,1023}", name), f"invalid label {name}")
        require(isinstance(value, str), f"the label {name} is a number, and would be dropped")
        require(0 < len(value.encode()) <= 2048, f"the label {name} is empty or too long")


def label_pairs(series):
    return [
        (label.fields[1][0].decode(), label.fields[2][0].decode()) for label in series.messages(1)
    ]


def unpack_profile(series):
    (sample,) = series.messages(2)
    raw = sample.fields[1][0]
    return gzip.decompress(raw) if raw[:2] == b"\x1f\x8b" else raw


def read_push(series):
    pairs = label_pairs(series)
    labels = dict(pairs)
    require(len(labels) == len(pairs), "a label is repeated")
    require("__name__" in labels and "service_name" in labels, "a label is missing")

    plain = unpack_profile(series)
    require(len(plain) <= 4 << 20, "the profile is too large")
    profile = Profile(gzip.compress(plain, 0))

    age = time.time() - profile.time / 1e9
    require(-600 <= age <= 3600, "the profile's time is outside the ingestion window")
    require(len(profile.samples) <= 16000, "too many samples")
    require(all(len(text.encode()) <= 65535 for text in profile.strings), "a string would be cut")
    for sample in Message(plain).messages(2):
        require(0 < len(sample.numbers(1)) <= 1000, "a stack would lose its leaf")
    for sample in profile.samples:
        require(0 < sample.values[0] < 1 << 63, "a sample would be dropped")
        require(not set(sample.labels) & set(labels), "a sample's label would be overridden")
        check_labels({**labels, **sample.labels})

    parts = [labels["__name__"], *profile.types[0], *profile.period_type]
    require(len(profile.types) == 1 and not any(":" in part for part in parts), "a bad type")
    is_subtracted = labels["__name__"] == "memory" and profile.types[0][0].startswith("alloc_")
    require(not is_subtracted or labels.get("__delta__") == "false", "v1 would subtract the last")
    size = len(plain) + sum(len((name + value).encode()) for name, value in pairs)
    return Push(labels, profile, ":".join(parts), size)


def split_rows(push, flush):
    groups = defaultdict(Counter)
    for sample in push.profile.samples:
        groups[frozenset(sample.labels.items())][tuple(sample.frames)] += sample.values[0]
    return [
        Row(push.type_id, labels.union(push.labels.items()), push.profile.time, flush, values)
        for labels, values in groups.items()
    ]


def parse_selector(text):
    matcher = r'(\w+)=("(?:[^"\\]|\\.)*")'
    require(re.fullmatch(rf"{{({matcher}(,{matcher})*)?}}", text), f"a bad selector: {text}")
    return {name: json.loads(value) for name, value in re.findall(matcher, text)}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def reply(self, status, message=None):
        """The message of a 200 is a query's result."""
        error = {"code": CODES.get(status, "unknown"), "message": message}
        body = b"" if message is None else json.dumps(message if status == 200 else error).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if body else "application/proto")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def serve(self, receiver, path, body, action):
        is_query = path in (TYPES_PATH, SERIES_PATH)
        wanted = "application/json" if is_query else "application/proto"
        require(is_query or path == PATH, "no such route", 404)
        require(self.headers["Content-Type"] == wanted, "not a Connect type", 415)
        require(self.headers["Connect-Protocol-Version"] in (None, "1"), "a bad version")
        given = self.headers["Authorization"]
        require(given == receiver.authorization, f"authentication failed for {given}", 401)

        if not is_query:
            return receiver.take(body, action)
        return (200, {}) if action == "blind" else receiver.answer(path, json.loads(body))

    def do_POST(self):
        receiver, path = self.server.receiver, urllib.parse.urlsplit(self.path).path
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with receiver.lock:
            request = Request(time.monotonic(), self.path, self.headers, body)
            action = receiver.choose_action(request)

        if isinstance(action, bytes):
            self.wfile.write(action)
            self.close_connection = True
            return
        if action == "stall":
            receiver.closed.wait()
            return
        if action not in (200, "lose", "cut", "blind"):
            self.reply(action, f"told to answer {action}")
            return

        try:
            answer = self.serve(receiver, path, body, action)
        except Refusal as refusal:
            answer = refusal.args
            if answer[0] != 401:
                receiver.violations.append(answer[1])
        except (AssertionError, UnicodeError, IndexError, KeyError, ValueError) as error:
            answer = 400, repr(error)
            receiver.violations.append(answer[1])

        if action in ("lose", "cut"):
            self.close_connection = True
        else:
            self.reply(*answer)


class Listener:
    """
    `script` has the next actions, and `otherwise` the rest. An action is one of:

    200       store the request, and answer as the server does
    a status  answer that, and store nothing
    bytes     send those, and store nothing
    "stall"   never answer
    "lose"    store it, and hang up when the answer is due
    "cut"     store it, and hang up at once
    a function, which gets the labels of each series and returns one of those

    Queries and empty pushes take no action from the script, and follow `otherwise` unless it is a
    function. `query_action` overrides that, and may be "blind": a 200 that shows nothing. So does
    the iterator `empty_actions`.
    """

    def __init__(self, port=0, certificate=None, authorization=None):
        self.authorization = authorization
        self.script, self.otherwise, self.query_action = [], 200, None
        self.requests, self.empty_requests, self.queries = [], [], []
        self.empty_actions, self.violations = iter([]), []
        # The services whose series get a 400, and the time that the answers have taken.
        self.refused, self.busy_seconds = set(), 0
        self.lock, self.closed = threading.Lock(), threading.Event()
        self.is_strict = True

        self.server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.server.receiver = self
        self.server.handle_error = lambda *arguments: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)

        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def choose_action(self, request):
        usual = 200 if callable(self.otherwise) else self.otherwise
        if request.path.endswith((TYPES_PATH, SERIES_PATH)):
            self.queries.append(request)
            return self.query_action or usual
        if not request.body:
            self.empty_requests.append(request)
            return next(self.empty_actions, usual)

        self.requests.append(request)
        action = self.script.pop(0) if self.script else self.otherwise
        if callable(action):
            return action([dict(label_pairs(s)) for s in Message(request.body).messages(1)])
        return action

    def close(self):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()

    def check_client(self):
        """Unless a test that makes mistakes on purpose has cleared `is_strict`."""
        if self.is_strict:
            assert not self.violations
            self.assert_nothing_came_twice()


class Receiver(Listener):
    """Unless it `waits`, it only adds the time that an answer would take to `busy_seconds`."""

    def __init__(self, storage="v2", waits=True, **options):
        self.storage, self.waits = storage, waits
        self.pushes, self.rows, self.compactions = [], [], []
        # The services past the limit on active series, and whether an error quotes labels.
        self.over_limit, self.quotes_labels = set(), True
        self.allowance, self.allowed_at = BURST, time.monotonic()
        self.flush, self.flush_ends = 0, 0
        self.acknowledged, self.repeats = set(), []
        super().__init__(**options)

    def spend_allowance(self, size):
        require(size <= self.allowance, "push rate limit exceeded", 429)
        self.allowance -= size

    def store(self, series):
        """Returns its rows, or raises a Refusal."""
        service = dict(label_pairs(series)).get("service_name")
        quoted = f" with labels '{{service_name={json.dumps(service)}}}'" * self.quotes_labels
        require(service not in self.refused, f"profile{quoted} is refused")
        require(service not in self.over_limit, "Maximum active series limit exceeded", 429)
        try:
            push = read_push(series)
            self.spend_allowance(push.size)
        except Refusal as refusal:
            status, reason = refusal.args
            self.violations.append(reason)
            raise Refusal(status, f"profile{quoted}: {reason}" if status == 400 else reason)

        self.pushes.append(push)
        return split_rows(push, self.flush)

    def take(self, body, action):
        """Tries every series, keeps the good ones, and returns the first error alone."""
        batch, rows, failures = Message(body).messages(1), [], []
        if not batch:
            return 400, "no profiles received"

        with self.lock:
            now = time.monotonic()
            self.allowance = min(BURST, self.allowance + (now - self.allowed_at) * RATE)
            self.allowed_at = now
            if now >= self.flush_ends:
                self.flush, self.flush_ends = self.flush + 1, now + FLUSH_SECONDS

            for series in batch:
                try:
                    rows += self.store(series)
                except Refusal as refusal:
                    failures.append(refusal.args)
            self.rows += rows

            identities = {(row.type_id, row.labels, row.time) for row in rows}
            self.repeats += identities & self.acknowledged
            if action == 200 and not failures:
                self.acknowledged |= identities

        if rows and action != "cut":
            self.await_flush(len(batch) - len(failures), now)
        return failures[0] if failures else (200, None)

    def await_flush(self, series_count, began):
        seconds = series_count * V1_SECONDS_PER_SERIES
        if self.storage == "v2":
            seconds = math.ceil(series_count / SERIES_PER_FLUSH) * FLUSH_SECONDS
        self.busy_seconds += seconds
        if self.waits:
            self.closed.wait(began + seconds - time.monotonic())
        self.flush_ends = 0

    def compact(self):
        """A copy that comes after this is in another block, and may never be merged."""
        self.compactions.append(len(self.rows))

    def kept_rows(self):
        """
        Labels and time are a row's identity. v1 keeps one row for each millisecond. v2 shows every
        row until compaction, and then only those of the block's first flush that had that identity.
        """
        first = {}
        for number, row in enumerate(list(self.rows)):
            block = bisect.bisect(self.compactions, number)
            identity = block, row.type_id, row.labels, row.time
            if self.storage == "v1":
                if first.setdefault((row.type_id, row.labels, row.time // 10**6), row) is row:
                    yield row
            elif block == len(self.compactions):
                yield row
            elif first.setdefault(identity, row).flush == row.flush:
                yield row

    def answer(self, path, query):
        """SelectSeries is served only by service and by the millisecond."""
        span = range(query["start"], query["end"] + 1)
        is_flushing = self.storage == "v2" and time.monotonic() < self.flush_ends
        rows = [
            row
            for row in self.kept_rows()
            if row.time // 10**6 in span and not (is_flushing and row.flush == self.flush)
        ]
        if path == TYPES_PATH:
            type_ids = {row.type_id for row in rows}
            return 200, {"profileTypes": [{"ID": name} for name in type_ids]} if rows else {}

        assert query["groupBy"] == ["service_name"] and query["step"] == 0.001
        labels, points = parse_selector(query["labelSelector"]), defaultdict(Counter)
        for row in rows:
            if row.type_id == query["profileTypeID"] and row.labels >= labels.items():
                points[dict(row.labels)["service_name"]][row.time // 10**6] += row.values.total()
        series = [
            {
                "labels": [{"name": "service_name", "value": service}],
                "points": [{"value": total, "timestamp": str(at)} for at, total in totals.items()],
            }
            for service, totals in points.items()
        ]
        return 200, {"series": series} if series else {}

    def totals(self, type_id, **labels):
        """By service."""
        totals = Counter()
        for row in self.kept_rows():
            if row.type_id == type_id and row.labels >= labels.items():
                totals[dict(row.labels)["service_name"]] += sum(row.values.values())
        return totals

    def total(self, type_id, **labels):
        return sum(self.totals(type_id, **labels).values())

    def assert_nothing_came_twice(self):
        """A row may be sent again only if it was never acknowledged, and then only as it was."""
        assert not self.repeats
        first = {}
        for row in list(self.rows):
            earlier = first.setdefault((row.type_id, row.labels, row.time // 10**6), row)
            assert earlier is row or earlier.values == row.values, "the server would keep only one"


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
