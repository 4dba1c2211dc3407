"""Clients that ask a daemon for more than it can give."""
import http.client
import socket
import threading
from collections import Counter
from contextlib import contextmanager, suppress


def send_request(address, path, receive_buffer=None):
    """Returns the socket, from which nothing has been read."""
    host, port = address.rsplit(":", 1)
    client = socket.socket()
    if receive_buffer:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    client.connect((host, int(port)))
    client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return client


class Crowd:
    """Clients that each ask again and again. A slow one reads only the headers, and then waits."""

    def __init__(self, address):
        self.address = address
        self.lock = threading.Lock()
        self.is_over = threading.Event()
        self.sockets = set()
        # By status, or by what was wrong with the reply.
        self.outcomes = Counter()

    def read_reply(self, client, is_slow):
        with http.client.HTTPResponse(client) as reply:
            reply.begin()
            if reply.status == 400:
                return f"400: {reply.read(100).decode()}"
            while not is_slow and reply.read(1 << 20):
                pass
            if reply.status == 429 and not reply.headers["Retry-After"]:
                return "429 without Retry-After"
            return "cut short" if reply.length and not is_slow else reply.status

    def ask(self, path, is_slow):
        while not self.is_over.is_set():
            with send_request(self.address, path, 4096 if is_slow else None) as client:
                with self.lock:
                    if self.is_over.is_set():
                        return
                    self.sockets.add(client)
                try:
                    outcome = self.read_reply(client, is_slow)
                except (OSError, http.client.HTTPException) as error:
                    outcome = type(error).__name__

                with self.lock:
                    self.sockets.remove(client)
                    if not self.is_over.is_set():
                        self.outcomes[outcome] += 1
                self.is_over.wait(1 if outcome != 200 else 30 if is_slow else 0)

    def hang_up(self):
        with self.lock:
            self.is_over.set()
            for client in self.sockets:
                with suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)


@contextmanager
def crowd(address, paths, slow_paths=()):
    """Runs one client for each path, and gives the count of their outcomes. All then hang up."""
    clients = Crowd(address)
    tasks = [(path, False) for path in paths] + [(path, True) for path in slow_paths]
    threads = [threading.Thread(target=clients.ask, args=task) for task in tasks]
    for thread in threads:
        thread.start()
    try:
        yield clients.outcomes
    finally:
        clients.hang_up()
        for thread in threads:
            thread.join()
