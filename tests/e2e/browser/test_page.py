"""The flame graph page, in a real browser."""
import pytest
from selenium.webdriver import ActionChains, Keys

from support.browser import ROW_HEIGHT, percentage
from support.programs import run, wait_until
from support.synthetic import Place, Writer, field
from support.wait_tables import IDLE, Waits, java_service, native
from support.workloads import SOURCES

SECOND = 10**9


@pytest.fixture
def draw(page, prefix, scratch):
    """Runs flamegraph on words and profiles, and opens its page."""

    def draw_page(*arguments):
        words = [
            part.save(scratch / f"{index}.pprof") if isinstance(part, Writer) else part
            for index, part in enumerate(arguments)
        ]
        run(prefix / "bin/flamegraph", *words, "-o", scratch / "page.html", check=True)
        page.open((scratch / "page.html").as_uri())

    return draw_page


@pytest.fixture
def server():
    """Rows: all, web, main, then parse (60%), render (30%) and log (10%)."""
    parse = [Place("parse", "/srv/web", "src/parse.c", line) for line in (12, 40)]
    return (
        Writer()
        .add(["main", parse[0], "copy"], 4 * SECOND, comm="web", zone="east")
        .add(["main", parse[1]], 2 * SECOND, comm="web", zone="east")
        .add("main render copy", 3 * SECOND, comm="web", zone="west")
        .add("main log", SECOND, comm="web", zone="west")
    )


def test_zoom_has_a_breadcrumb_and_is_kept_in_the_address(page, draw, server):
    draw(server, "--title", "Monday")
    assert page.text("#title") == "Monday" and page.text("#sources") == "cpu 10 s"

    page.point(0.8, 3).click().perform()
    assert page.text("#focus") == "render: 3 s (30.0%)"
    assert page.texts("#crumbs button") == ["all", "web", "main", "render"]
    assert page.column_at(0.05, [3, 4]) == ["render", "copy"]

    page.open(page.driver.current_url)
    assert page.text("#focus") == "render: 3 s (30.0%)"
    page.find("#crumbs button:nth-of-type(3)").click()
    assert page.name_at(0.05, 3) == "parse"
    page.driver.back()
    wait_until(lambda: page.texts("#crumbs button")[-1] == "render", "the browser has gone back")
    assert page.name_at(0.05, 3) == "render"


def test_search_gives_the_matched_share_once(page, draw, server):
    draw(server)
    usual = page.colour_at(0.95, 3)

    page.press("/", "^(copy|pars.)$")
    assert page.text("#matched") == "Matched 9 s (90.0%)"
    assert page.texts("#rows td:first-child") == ["copy", "parse"]
    assert page.colour_at(0.95, 3) != usual

    page.driver.refresh()
    assert percentage(page.text("#matched")) == 90
    page.find("#search").send_keys("(")
    assert "Not a valid" in page.text("#matched")


def test_the_table_and_the_search_count_what_is_zoomed(page, draw, server):
    draw(server)
    page.point(0.8, 3).click().perform()
    assert page.texts("#scope span") == ["Only render", ": 3 s"]
    assert page.texts("#rows td:first-child") == ["copy", "main", "render"]
    assert page.texts("#rows tr:first-child td")[2:] == ["3 s", "100.0%", "3 s", "100.0%"]

    page.press("/", "copy|log")
    assert page.text("#matched") == "Matched 3 s (100.0%) of this zoom"
    page.find("#unzoom").click()
    assert page.text("#matched") == "Matched 8 s (80.0%)" and not page.find("#scope").is_displayed()

    page.find("#rows tr:first-child").click()
    assert page.text("#matched") == "Matched 8 s (80.0%) of the whole profile"
    assert page.texts("#scope span") == ["Whole profile", ": 10 s"]


def test_a_tooltip_has_values_files_and_lines(page, draw, server):
    draw(server)
    assert page.name_at(0.3, 3) == "parse"
    assert page.texts("#tooltip dd") == [
        "6 s (60.0%)",
        "2 s (20.0%)",
        "src/parse.c:12 66.7%",
        "parse.c:40 33.3%",
        "/srv/web",
    ]


def test_invert_and_grouping(page, draw, server):
    draw(server)
    page.press("i")
    assert page.column_at(0.5, [1, 2, 3, 4]) == ["web", "copy", "render", "main"]

    page.press("i")
    page.choose("#group", "zone")
    assert page.column_at(0.65, [1, 2, 3]) == ["zone west", "main", "render"]
    page.choose("#group", "-")
    assert page.name_at(0.5, 1) == "main"


def test_the_table_sorts_and_leads_to_callers_and_callees(page, draw, server):
    draw(server)
    assert page.texts("#rows td:first-child") == ["copy", "parse", "log", "main", "render"]
    page.find("#columns th:nth-child(5) button").click()
    assert page.texts("#rows td:nth-child(5)") == ["10 s", "7 s", "6 s", "3 s", "1 s"]

    page.find("#rows tr:nth-child(2)").click()
    assert page.text("#chosen") == "copy: 7 s (70.0%)"
    assert [page.name_at(across, -2, "#callers") for across in (0.5, 0.6)] == ["parse", "render"]

    page.point(0.5, -3, "#callers").perform()
    page.press("c")
    assert page.column_at(0.7, [0, 1, 2]) == ["main", "render", "copy"]
    page.press(Keys.ESCAPE)
    assert page.name_at(0.5, 0) == "all"


def test_recursion_counts_once(page, draw):
    draw(Writer().add("main f g f", 3 * SECOND).add("main", SECOND))
    assert page.texts("#rows tr:first-child td")[2:] == ["3 s", "75.0%", "3 s", "75.0%"]
    page.point(0.5, 4).key_down(Keys.SHIFT).click().key_up(Keys.SHIFT).perform()
    assert page.text("#chosen") == "f: 3 s (75.0%)"


def test_the_keyboard_alone_reaches_a_frame(page, draw, server):
    draw(server)
    page.press(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.text("#tooltip-name") == "render"
    page.press(Keys.ENTER)
    assert page.texts("#crumbs button")[-1] == "render"
    page.press(Keys.BACKSPACE)
    assert page.texts("#crumbs button")[-1] == "main"
    page.press(Keys.ESCAPE, "?")
    assert page.texts("#crumbs button") == ["all"] and page.find("#keys").is_displayed()


def test_light_and_dark_follow_the_system_until_one_is_chosen(page, draw, server):
    draw(server)
    light = page.colour_at(0.3, 3)

    dark_system = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", dark_system)
    try:
        page.driver.refresh()
        assert page.colour_at(0.3, 3) != light
        assert page.find("body").value_of_css_property("background-color") == "rgba(17, 18, 23, 1)"
        page.find("#theme").click()
        assert page.colour_at(0.3, 3) == light
    finally:
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


def test_long_names_are_shortened_and_others_left_alone(page, draw):
    names = {
        "void at::native::(anonymous namespace)::add<float, std::array<int, 3> >(at::Tensor const&)"
        "::{lambda(long)#1}::operator()(long) const [clone .cold]": (
            "at::native::add::{lambda#1}::operator()"
        ),
        "std::ostream& std::operator<< <char>(std::ostream&, char const*)": "std::operator<<",
        "bool wait<flag<false> >(int*) [clone .isra.0]": "wait",
        "c10::wrap<at::Tensor (at::Tensor const&)>::call(c10::Kernel*)": "c10::wrap::call",
        "_ZN3c1012function_refIFvPPcEE11callback_fnIZ": "c10::function_ref…",
        "std::string std::operator+<char, int>(std::string&&)": "std::operator+",
        "operator new(unsigned long)": "operator new",
        "<alloc::vec::Vec<T> as core::ops::Drop>::drop": "alloc::vec::Vec::drop",
        "main.(*Server).Serve": "main.(*Server).Serve",
        "run (app.py:3)": "run (app.py:3)",
    }
    profile = Writer()
    for index, name in enumerate(names):
        profile.add([name], 100 - index)

    draw(profile)
    assert page.texts("#rows td:first-child") == list(names.values())
    assert page.name_at(0.05, 1) == next(iter(names))


def test_hostile_names_are_shown_as_text(page, draw):
    names = [
        "<module>",
        "</script><b id=injected>",
        'a&b"\\',
        "Lx/Y;::z",
        "[u8; 32]",
        "a\nb",
        "\033[2J",
    ]
    draw(Writer().add(names, 5, comm="<img src=x>"), "--title", "</title><i id=injected>{{data}}")

    for row, name in enumerate(["<img src=x>", *names], 1):
        page.point(0.5, row).perform()
        assert page.texts("#tooltip-name") == [name]
    assert page.text("#title") == "</title><i id=injected>{{data}}"
    assert page.texts("#injected, img") == []
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_a_graph_2000_frames_deep_scrolls_to_its_leaf(page, draw):
    profile = Writer()
    for column in range(100):
        profile.add([f"f{column:02}", *["again"] * 1998, "leaf"], 1)
    draw(profile)

    # So many boxes are laid out only as they are scrolled to.
    scroll = """const [pane, done] = [document.getElementById('graph-pane'), arguments[0]];
        pane.scrollTop = 1e9;
        requestAnimationFrame(() => requestAnimationFrame(() => done(pane.scrollHeight)))"""
    assert [page.driver.execute_async_script(scroll) for _ in range(6)][-1] == 2001 * ROW_HEIGHT
    assert page.column_at(0.505, [-2, -1]) == ["again", "leaf"]


def test_a_difference_is_coloured_by_change_and_keeps_removed_code(page, draw):
    base = Writer().add("main same", 5 * SECOND).add("main old inner", 3 * SECOND)
    draw("diff", base, Writer().add("main same", 5 * SECOND).add("main fresh", 2 * SECOND))

    assert [page.name_at(across, 2) for across in (0.3, 0.8, 0.95)] == ["same", "old", "fresh"]
    same, old, fresh = (page.colour_at(across, 2) for across in (0.3, 0.8, 0.95))
    assert len(set(same)) == 1 and old[2] > old[0] + 80 and fresh[0] > fresh[2] + 80
    assert page.name_at(0.8, 3) == "inner" and "−3 s (removed)" in page.text("#tooltip")

    draw("diff", base, Writer().add("main same", 10 * SECOND).add("main old inner", 6 * SECOND))
    assert page.texts("#rows td:last-child")[0] == "+5 s"
    page.find("#normalize").click()
    assert set(page.texts("#rows td:last-child")) == {"0"}


def test_a_longer_base_is_scaled_by_time_until_another_way_is_chosen(page, draw):
    base, new = Writer().add("main step", 6 * SECOND), Writer().add("main step", 4 * SECOND)
    base.parts.append(field(10, 120 * SECOND))
    new.parts.append(field(10, 20 * SECOND))
    draw("diff", base, new)
    assert page.text("#sources") == "cpu 1 s → 4 s" and page.texts("#rows td.grew")[0] == "+3 s"
    assert "scaled by 0.167, from the 120 s that it covers to 20 s" in page.text("#banner")

    page.find("#unscaled").click()
    page.driver.refresh()
    assert page.text("#sources") == "cpu 6 s → 4 s" and "is not scaled" in page.text("#banner")


@pytest.mark.parametrize("kind", ["cpu", "offcpu"])
def test_the_same_code_under_other_names_shows_no_change(page, draw, scratch, kind):
    def program(name):
        stack = [Place("work", "[python]", f"{name}.py"), Place("fault", "[kernel.kallsyms]")]
        labels = {"comm": name, "service": name, "thread": name, "state": "io"}
        return Writer([f"{kind}/nanoseconds"]).add(stack, SECOND, **labels)

    (scratch / "v2.folded").write_text(f"v2;work;fault {SECOND}\n")
    for base in program("v1"), scratch / "v2.folded":
        draw("diff", base, program("v2"), "--unit", "ns")
        assert page.texts("#rows td:last-child") == ["0", "0"]

        rows = [row for row in range(7) if page.name_at(0.1, row)]
        assert "work" in page.column_at(0.9, rows)
        assert all(len(set(page.colour_at(0.9, row))) == 1 for row in rows)


def test_folded_text_shares_the_paths_of_a_pprof_when_fused(page, draw, scratch):
    (scratch / "offcpu.folded").write_text(f"train;step;read {SECOND}\n")
    cpu = Writer().add([Place("step", "[python]", "train.py"), "add"], 2 * SECOND, comm="train")
    draw("fuse", scratch / "offcpu.folded", cpu, "--unit", "ns")
    assert page.column_at(0.9, [1, 3, 2]) == ["train", "read", "step"]
    assert page.texts("#tooltip dd")[0] == "3 s (100.0%)"


def test_wall_time_from_another_tool_is_not_called_waiting(page, draw):
    draw(Writer(["wall/microseconds"]).add("main work", 10**6))
    assert page.column_at(0.5, [1, 2, 3]) == ["main", "work", ""]


def test_a_fused_page_tells_its_sources_apart(page, draw):
    step = Place("step", "[python]", "train.py", 9)
    kernel, device = "[kernel.kallsyms]", "[gpu]"
    labels = {"service": "train", "thread": "main"}
    cpu = Writer().add([step, "add", Place("fault", kernel)], 5 * SECOND, **labels)
    gpu = Writer(["gpu/milliseconds"]).add([step, Place("gemm", device)], 3000, **labels)
    offcpu = Writer(["offcpu/microseconds"])
    offcpu.add([step, Place("schedule", kernel)], 2 * 10**6, state="io", **labels)
    offcpu.add([Place("worker", kernel)], 30 * 10**6, state="sleep", service="kernel", thread="k")
    draw("fuse", cpu, offcpu, gpu)

    assert page.texts("#sources button") == ["cpu 5 s", "offcpu 2 s", "gpu 3 s"]
    assert "CPU and GPU time overlap" in page.text("#banner")
    assert page.column_at(0.9, range(1, 6)) == ["train", "main", "step", "schedule", "[io]"]

    colours = [
        page.colour_at(*place) for place in [(0.2, 3), (0.2, 4), (0.2, 5), (0.7, 4), (0.9, 4)]
    ]
    for index, colour in enumerate(colours):
        assert all(max(abs(a - b) for a, b in zip(colour, other)) > 15 for other in colours[:index])

    page.find("#sources button:first-child").click()
    assert page.text("#focus") == "all: 5 s (100.0%)" and page.name_at(0.2, 4) == "gemm"
    assert "Kernel threads are left out (30 s)" in page.text("#banner")
    page.find("#kernel").click()
    assert page.name_at(0.2, 1) == "kernel"


def test_sources_with_different_labels_still_share_their_paths(page, draw):
    gpu = Writer(["gpu/nanoseconds"]).add("main gemm", SECOND)
    draw("fuse", Writer().add("main add", 2 * SECOND, comm="train"), gpu)
    assert page.name_at(0.1, 1) == "main" and page.texts("#tooltip dd")[0] == "3 s (100.0%)"


def test_python_alone_keeps_a_waiter_apart_from_its_waker(page, draw):
    get, put = (Place(name, "[python]", "queue.py") for name in ("get", "put"))
    stack = [get, "futex", Place("[woken by]", "[smolder]"), put, "futex"]
    draw(Writer(["wakeup/nanoseconds"]).add(stack, SECOND))
    page.press("p")
    assert page.column_at(0.5, range(1, 5)) == ["get", "[woken by]", "put", ""]


@pytest.fixture
def host():
    """Each runtime has a quarter, and the rest is a JVM's collector and its truncated stack."""
    functions = {
        "java": Place("Cart.total", "[java]", "Cart.java", 7),
        "javascript": Place("render", "[javascript]", "app.js", 3),
        "python": Place("train", "[python]", "train.py", 9),
    }
    profile = Writer()
    for pid, function in enumerate(functions.values(), 1):
        profile.add([function, "memcpy"], 2 * SECOND, pid=pid)
    profile.add("collect", SECOND, pid=1)
    return profile.add([Place("[truncated: too deep]", "[smolder]"), "inflate"], SECOND, pid=1)


def test_each_runtime_has_its_own_colour_and_language(page, draw, host):
    draw(host)
    assert page.texts("#legend > span") == ["Python", "Java", "JavaScript", "native"]

    places = {page.name_at(x / 16, 1): x / 16 for x in range(1, 16, 2)}
    colours = [page.colour_at(places[name], 1) for name in ("Cart.total", "render", "train")]
    for index, colour in enumerate(colours):
        assert all(max(abs(a - b) for a, b in zip(colour, other)) > 30 for other in colours[:index])

    page.name_at(places["render"], 1)
    assert page.texts("#tooltip dd")[-2:] == ["JavaScript", "app.js:3"]


def test_the_page_keeps_the_same_frames_as_the_option(page, draw, host, prefix, scratch):
    draw(host)
    assert page.texts("#frames button") == ["Managed only", "Python", "Java", "JavaScript"]

    for view in "managed", "python", "java", "javascript", "all":
        page.press("p")
        options = "--frames", view, "--format", "folded"
        folded = run(prefix / "bin/flamegraph", scratch / "0.pprof", *options, check=True).stdout
        names = {name for line in folded.splitlines() for name in line.rsplit(" ", 1)[0].split(";")}
        assert set(page.texts("#rows td:first-child")) == names
        assert ("[truncated: too deep]" in names) == (view in ("managed", "java", "all"))


def test_a_link_may_name_a_runtime_as_a_switch(page, draw, host, scratch):
    draw(host)
    page.open((scratch / "page.html").as_uri() + "#python=1")
    assert set(page.texts("#rows td:first-child")) == {"train", "[no Python frames]"}

    page.find("#python").click()
    assert "memcpy" in page.texts("#rows td:first-child")


def test_bytes_and_time_take_turns(page, draw):
    draw(
        "fuse", Writer().add("main work", SECOND), Writer(["space/bytes"]).add("main new", 3 << 20)
    )
    assert page.text("#focus") == "all: 1 s (100.0%)"
    page.find("#sources button:last-child").click()
    assert page.text("#focus") == "all: 3 MiB (100.0%)"


def test_an_empty_profile_says_so(page, draw):
    draw(Writer())
    assert "No samples" in page.text("#empty")
    ActionChains(page.driver).send_keys(Keys.DOWN, Keys.ENTER, "c").perform()


@pytest.mark.statistical
def test_a_recording_shows_its_quality_and_its_python_frames_alone(page, smolder, scratch):
    command = ["/usr/bin/python3", SOURCES / "python/cases.py", "through_c"]
    run(smolder, "record", "-F", 997, "-o", scratch / "page.html", "--", *command, check=True)
    page.open((scratch / "page.html").as_uri())
    assert "whole stacks" in page.text("#banner")

    page.find("#python").click()
    assert page.column_at(0.2, range(2, 6)) == ["<module>", "through_c", "g", "h"]
    assert "cases.py:" in page.text("#tooltip-detail")


def test_waits_are_grouped_and_coloured_by_cause_with_idle_threads_last(page, draw):
    draw(java_service())
    places = 0.1, 0.23, 0.28, 0.6
    causes = ["lock", "timer", "preempted", IDLE]

    assert [page.name_at(across, 1) for across in places] == causes
    assert page.column_at(0.1, [2, 3]) == ["shop", "pool-1-thread-*"]
    assert page.texts("#legend > span") == causes
    assert page.texts("#rows td")[:3] == ["com.shop.Cache.refresh", "Some.java", "30 s"]

    script = """return [...document.querySelectorAll('#legend .swatch')]
        .map((swatch) => getComputedStyle(swatch).backgroundColor)"""
    colours = [f"rgb{page.colour_at(across, 3)}" for across in places]
    assert colours == page.driver.execute_script(script) and len(set(colours)) == 4

    page.find("#idle").click()
    assert page.text("#focus") == "all: 30 s (100.0%)" and page.name_at(0.6, 1) == "lock"
    assert page.texts("#legend > span") == causes[:3]

    page.choose("#group", "cause,by")
    assert page.column_at(0.95, [1, 2]) == ["preempted", "by backup"]
    page.choose("#group", "thread")
    assert page.name_at(0.2, 1) == "pool-1-thread-1" and "Java" in page.texts("#legend > span")


def test_waits_without_causes_are_grouped_by_state(page, draw):
    waits = Waits("wall").wait(native("main save"), 3, None, state="io")
    draw(waits.wait(native("main add"), 1, None, state="running"))

    assert page.column_at(0.5, [1, 2, 3, 4, 5]) == ["io", "shop", "main", "save", "[io]"]
    assert page.column_at(0.9, [1, 4, 5]) == ["running", "add", ""]
