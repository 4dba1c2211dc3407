"""Serves a batch of requests with Django for each line that it reads, and prints their CPU time."""
import sys
import time
from pathlib import Path
from wsgiref.util import setup_testing_defaults

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
application = __import__("shop").application

for line in sys.stdin:
    began = time.process_time()
    for number in range(int(line)):
        request = {"PATH_INFO": f"/orders/{number}"}
        setup_testing_defaults(request)
        reply = application(request, lambda *_: None)
        assert b"<li>" in b"".join(reply)
        reply.close()
    print("took", time.process_time() - began, flush=True)
