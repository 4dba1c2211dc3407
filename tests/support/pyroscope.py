"""Stands in for Pyroscope's push API on loopback, and refuses what its source says it would."""
import base64
import gzip
import json
import re
import ssl
import threading
import time
import urllib.parse
import urllib.request
from collections import defaultdict, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.pprof import Message, Profile

PATH = "/push.v1.PusherService/Push"
BURST = 2 << 20
RATE = 4 << 20

Push = namedtuple("Push", "labels profile type_id size")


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


def read_push(series):
    pairs = [
        (label.fields[1][0].decode(), label.fields[2][0].decode()) for label in series.messages(1)
    ]
    labels = dict(pairs)
    require(len(labels) == len(pairs), "a label is repeated")
    require("__name__" in labels and "service_name" in labels, "a label is missing")
    require(
        len(series.messages(2)) == 1, "several profiles in one series cannot be sent again safely"
    )

    raw = series.messages(2)[0].fields[1][0]
    plain = gzip.decompress(raw) if raw[:2] == b"\x1f\x8b" else raw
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
    return Push(labels, profile, ":".join(parts), len(plain))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def reply(self, status, message=None):
        body = json.dumps({"code": "error", "message": message}).encode() if message else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if message else "application/proto")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with receiver.lock:
            receiver.requests.append((time.monotonic(), self.path, self.headers, body))
            action = receiver.script.pop(0) if receiver.script else receiver.otherwise

        if isinstance(action, bytes):
            self.wfile.write(action)
            self.close_connection = True
            return
        if action == "stall":
            receiver.closed.wait()
            return
        try:
            require(action == 200, f"told to answer {action}", action)
            receiver.take(self, body)
            self.reply(200)
        except Refusal as refusal:
            if action == 200 and refusal.args[0] != 401:
                receiver.violations.append(refusal.args[1])
            self.reply(*refusal.args)
        except (AssertionError, UnicodeError, IndexError) as error:
            receiver.violations.append(repr(error))
            self.reply(400, repr(error))


class Receiver:
    """`script` has the next answers, each a status, bytes or "stall", and `otherwise` the rest."""

    def __init__(self, port=0, certificate=None, authorization=None):
        self.authorization = authorization
        self.script, self.otherwise = [], 200
        self.requests, self.pushes, self.violations = [], [], []
        self.lock, self.closed = threading.Lock(), threading.Event()
        self.allowance, self.allowed_at = BURST, time.monotonic()

        self.server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.server.receiver = self
        self.server.handle_error = lambda *arguments: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)

        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()

    def take(self, request, body):
        require(urllib.parse.urlsplit(request.path).path == PATH, "no such route", 404)
        require(request.headers["Content-Type"] == "application/proto", "not a Connect type", 415)
        require(request.headers["Connect-Protocol-Version"] in (None, "1"), "a bad version")
        given = request.headers["Authorization"]
        require(given == self.authorization, f"authentication failed for {given}", 401)

        pushes = [read_push(series) for series in Message(body).messages(1)]
        require(len(pushes) <= 1, "a batch is not atomic, so it cannot be sent again safely")
        with self.lock:
            now = time.monotonic()
            self.allowance = min(BURST, self.allowance + (now - self.allowed_at) * RATE)
            self.allowed_at = now
            require(sum(push.size for push in pushes) <= self.allowance, "rate limit exceeded", 429)
            self.allowance -= sum(push.size for push in pushes)
            self.pushes += pushes

    def total(self, type_id, **labels):
        return sum(
            sample.values[0]
            for push in list(self.pushes)
            for sample in push.profile.samples
            if push.type_id == type_id
            and labels.items() <= {**push.labels, **sample.labels}.items()
        )

    def assert_nothing_came_twice(self):
        seen = defaultdict(set)
        for push in self.pushes:
            stacks = seen[push.type_id, push.labels["service_name"], push.profile.time]
            added = {
                (tuple(sample.frames), *sample.labels.items()) for sample in push.profile.samples
            }
            assert not stacks & added
            stacks |= added


class RealServer:
    """A Pyroscope on loopback that needs no authentication, read back through its query API."""

    violations = ()

    def __init__(self, url):
        self.url = url.rstrip("/")

    def total(self, type_id, **labels):
        selector = ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items())
        query = {"query": f"{type_id}{{{selector}}}", "from": "now-30m", "until": "now"}
        with urllib.request.urlopen(
            f"{self.url}/pyroscope/render?{urllib.parse.urlencode(query)}"
        ) as reply:
            return json.load(reply)["flamebearer"]["numTicks"]


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
