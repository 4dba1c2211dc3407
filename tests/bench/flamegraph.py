"""flamegraph against go tool pprof on 500,000 stacks, and how its page then responds."""
import gzip
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from support.browser import open_browser
from support.synthetic import Place, Writer, field, message, varint
from support.workloads import BUILD

STACKS, FUNCTIONS, PAIRS, ZOOMS = 500_000, 20_000, 3, 40

# Clicks, and waits until the frame that follows has been drawn.
TIME_A_CLICK = """const [across, row, done] = arguments, canvas = document.getElementById('graph');
    const box = canvas.getBoundingClientRect(), began = performance.now();
    canvas.dispatchEvent(new MouseEvent('click',
      {clientX: box.x + across * box.width, clientY: box.y + 20 * row + 10}));
    requestAnimationFrame(() =>
      setTimeout(() => done([performance.now() - began, location.hash])))"""


def generate(path: Path) -> int:
    """Walks a random call graph in which a few callees are hot. Returns the number of frames."""
    generator, writer = random.Random(1), Writer(["samples/count", "cpu/nanoseconds"])
    places = [
        Place(
            f"app::part{n % 97}::function{n}(int, char const*)", "/bin/app", f"part{n % 97}.cc", n
        )
        for n in range(FUNCTIONS)
    ]
    ids = [varint(writer.location(place)) for place in places]
    callees = [generator.sample(range(FUNCTIONS), 5) for _ in places]
    choices = [0] * 22 + [1] * 5 + [2] * 3 + [3, 4]

    stacks: "dict[bytes, int]" = {}
    while len(stacks) < STACKS:
        function, frames = 0, []
        for choice in generator.choices(choices, k=generator.randint(10, 40)):
            frames.append(ids[function])
            function = callees[function][choice]
        stacks[b"".join(reversed(frames))] = len(frames)

    values = varint(1) + varint(10**7)
    writer.parts += [field(2, message(stack, values)) for stack in stacks]
    path.write_bytes(gzip.compress(bytes(writer), 6))
    return sum(stacks.values())


def time_to_run(*command: Any) -> float:
    began = time.perf_counter()
    subprocess.run([*map(str, command)], capture_output=True, check=True)
    return time.perf_counter() - began


def report_page(page: Path) -> None:
    generator, times, place = random.Random(1), [], ""
    with open_browser() as browser:
        browser.get(page.as_uri())
        loaded = browser.execute_script(
            "return performance.getEntriesByType('navigation')[0].duration"
        )

        # Every fourth click is on the top row, which zooms out again.
        while len(times) < ZOOMS:
            row = generator.randrange(1, 25) if generator.random() < 0.75 else 0
            milliseconds, now = browser.execute_async_script(TIME_A_CLICK, generator.random(), row)
            times += [milliseconds] if now != place else []
            place = now

    print(
        f"flamegraph: a page of {page.stat().st_size / 1e6:.0f} MB opens in {loaded / 1e3:.1f} s; "
        f"a zoom is drawn in {statistics.median(times):.0f} ms, and at worst {max(times):.0f} ms, "
        f"in {ZOOMS} zooms"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        profile, page = Path(name) / "large.pb.gz", Path(name) / "large.html"
        frames = generate(profile)
        pairs = [
            (
                time_to_run(BUILD / "bin/flamegraph", profile, "-o", page),
                time_to_run("go", "tool", "pprof", "-top", profile),
            )
            for _ in range(PAIRS)
        ]

        ours, theirs = (statistics.median(side) for side in zip(*pairs))
        print(
            f"flamegraph: {STACKS} stacks of {frames} frames become a page in {ours:.2f} s, and "
            f"go tool pprof -top takes {theirs:.1f} s: {theirs / ours:.1f} times as long, "
            f"in {PAIRS} pairs"
        )
        report_page(page)


if __name__ == "__main__":
    main()
