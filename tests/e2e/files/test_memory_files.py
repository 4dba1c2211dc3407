"""How flamegraph reads, converts, merges and compares profiles of memory."""
import re

from support.memory_windows import SECOND, WINDOW, Window
from support.pprof import Profile
from support.synthetic import Writer, field

START = 1767236400 * SECOND
GO_COLUMNS = "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes".split()


def go_heap(leaked, at=0, duration=0, **labels):
    writer = Writer(GO_COLUMNS, period=("space/bytes", 524288))
    writer.add("main leak", 900, 900_000, leaked // 1000, leaked, **labels)
    writer.add("main churn", 7000, 70_000, 0, 0, **labels)
    writer.parts += [field(9, START + at * SECOND), field(10, duration * SECOND)]
    return writer


def test_gos_columns_become_the_types_heap_and_alloc(flamegraph, save):
    path = save(go_heap(2_048_000))

    table = flamegraph("top", path).stdout
    assert table.startswith("# heap: 1.95 MiB at 2026-01-01T03:00:00Z\n")
    assert re.search(r" size +blocks .*\n.* 1.95 MiB +2048 .* leak\n", table)
    assert "sample" not in table
    for name in "alloc", "alloc_space":
        table = flamegraph("top", path, "--column", name).stdout
        assert re.search(r" 68.36 KiB +7000 .* churn\n", table)


def test_pprof_has_gos_columns_and_gives_back_the_type_and_the_level(flamegraph, scratch):
    window = Window(START).put("alloc", "main a", 3, 300).put("heap", "main b", 4, 400)
    path = window.put("last_heap", "main c", 5, 500).store(scratch, 1)
    expected = {
        "alloc": ("alloc", [3, 300], "alloc: 300 B in the 10.00 s from"),
        "heap": ("inuse", [4, 400], "heap: 400 B at 2026-01-01T03:00:10Z"),
        "last_heap": ("inuse", [5, 500], "last_heap: 500 B in the 10.00 s from"),
    }

    for name, (stem, values, heading) in expected.items():
        output = scratch / f"{name}.pb.gz"
        assert flamegraph(path, "--column", name, "-o", output).returncode == 0
        profile = Profile(output.read_bytes())
        assert profile.types == [(f"{stem}_objects", "count"), (f"{stem}_space", "bytes")]
        assert profile.period_type == ("space", "bytes")
        assert [sample.values for sample in profile.samples] == [values]

        table = flamegraph("top", output).stdout
        assert table.startswith(f"# {heading}") and f" in about {values[0]} blocks, " in table


def test_stacks_are_weighed_by_bytes_and_an_empty_heap_says_what_to_do(flamegraph, scratch):
    window = Window(START).put("heap", "main small", 100_000, 1024)
    path = window.put_truncated("heap", "large", 1, 3072, "too deep").store(scratch, 1)

    table = flamegraph("top", path, "--column", "heap").stdout
    assert "25.0% of it with whole stacks; truncated: 3.00 KiB (too deep)" in table
    assert "LD_PRELOAD" not in table

    advice = "LD_PRELOAD set to the path of libsmolder-heap.so, or run 'smolder record -t heap -- "
    assert advice in flamegraph("top", path, "--column", "alloc").stdout
    flamegraph(path, "--column", "alloc", "-o", scratch / "empty.pb.gz")
    assert advice in " ".join(Profile((scratch / "empty.pb.gz").read_bytes()).comments)


def test_a_difference_of_heaps_is_not_scaled_by_time(flamegraph, fold, save):
    files = save(go_heap(1000, 0, duration=60)), save(go_heap(3000, 60, duration=10))

    assert fold("diff", *files) == "main;leak 1000 3000\n"
    assert fold("diff", *files, "--normalize", "rate") == "main;leak 1000 3000\n"
    assert fold("diff", *files, "--normalize", "total") == "main;leak 3000 3000\n"
    assert "not scaled, since each side is the amount at one" in flamegraph("diff", *files).stdout


def test_heaps_add_across_processes_and_hosts_but_not_across_time(flamegraph, fold, save):
    early, late = save(go_heap(1000, 0, pid=1, host="a")), save(go_heap(2000, 9, pid=1, host="a"))
    others = save(go_heap(30_000, 1, pid=2, host="a")), save(go_heap(400_000, 2, pid=1, host="b"))

    for action in [], ["fuse"]:
        assert fold(*action, early, late) == fold(*action, late, early) == "main;leak 2000\n"
        assert fold(*action, late, *others, early) == "main;leak 432000\n"
    assert "kept only the latest snapshot" in flamegraph("top", early, late).stderr
    assert flamegraph("top", late, *others).stderr == ""

    ended = save(go_heap(5000, 20, pid=1, host="a", ended_at="2026-01-01T03:00:19Z"))
    assert fold(early, ended) == "main;leak 5000\n"

    # Go counts its allocations from the start of the process.
    assert "main;churn 70000\n" in fold(early, late, "--column", "alloc")


def test_snapshots_of_unknown_processes_are_added_with_a_warning(flamegraph, save):
    result = flamegraph(save(go_heap(1000)), save(go_heap(2000, 9)), "--format", "folded")

    assert result.stdout == "main;leak 3000\n"
    assert "do not say which process" in result.stderr


def test_a_process_that_has_ended_leaves_the_heap_of_a_history(fold, scratch):
    first = Window(START).put("heap", "ended", 1, 100, pid=1).put("alloc", "ended", 1, 100, pid=1)
    second = Window(START + WINDOW).put("heap", "begun", 1, 5, pid=2)
    files = first.store(scratch, 1), second.put("alloc", "begun", 1, 5, pid=2).store(scratch, 2)

    assert fold(*files, "--column", "heap") == "app;begun 5\n"
    assert fold(*files, "--column", "alloc") == "app;begun 5\napp;ended 100\n"


def test_a_heap_without_a_time_is_not_dated(flamegraph, save):
    path = save(Writer(GO_COLUMNS).add("main", 1, 8, 1, 8))

    assert flamegraph("top", path).stdout.startswith("# heap: 8 B\n")
    assert re.search(r'"readAt": ?0\.0\b', flamegraph(path, "--format", "html").stdout)


def test_a_level_is_not_added_to_another_type(refusal, save):
    files = save(go_heap(1000)), save(Writer(["copied/bytes"]).add("main", 5))

    assert "heap is an amount at one moment" in refusal("fuse", *files, "--format", "folded")
