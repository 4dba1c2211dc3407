"""service.py: a threaded HTTP service that parses, queries and renders, and its own clients."""
import difflib
import gzip
import http.client
import http.server
import json
import os
import random
import re
import sqlite3
import textwrap
import threading

WORDS = [f"{random.Random(index).getrandbits(40):x}" for index in range(500)]
local = threading.local()


def database():
    if not hasattr(local, "connection"):
        local.connection = sqlite3.connect(":memory:")
        local.connection.execute("create table notes (id integer primary key, body text)")
    return local.connection


def store(note):
    database().execute("replace into notes values (?, ?)", (note["id"], note["body"]))
    return database().execute("select * from notes order by body limit 20").fetchall()


def search(note):
    return difflib.get_close_matches(note["body"][:10], WORDS[:60])


def render(note):
    return textwrap.wrap(re.sub(r"(\d+)", r"<b>\1</b>", note["body"]))


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        note = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        action = {"/store": store, "/search": search, "/render": render}[self.path]
        body = gzip.compress(json.dumps(action(note)).encode())

        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def ask(port):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    while True:
        note = {"id": random.randrange(2000), "body": " ".join(random.sample(WORDS, 40))}
        path = random.choice(["/store", "/search", "/render"])
        connection.request("POST", path, json.dumps(note).encode())
        connection.getresponse().read()


def main():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if os.fork():
        server.serve_forever()
    for _ in range(4):
        threading.Thread(target=ask, args=[server.server_port]).start()


main()
