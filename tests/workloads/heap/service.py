"""Serves 2,500 requests for each line that it reads. One function leaks, and one churns."""
import sys

visits = []


def note_visit(number):
    visits.append({f"header-{number}-{index}": index for index in range(40)})


def draw_page():
    return len(bytearray(50000))


print("ready", flush=True)
for _ in sys.stdin:
    for request in range(2500):
        draw_page()
        note_visit(request)
    print("ready", flush=True)
