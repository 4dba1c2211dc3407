"""The browser view, on a daemon whose past is known."""
import re
import shutil
import signal
import subprocess

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from support.pprof import Profile
from support.programs import wait_until
from support.workloads import ROOT

# The stored range is 02:58:00 to 03:01:30, and this shows it with half a minute on each side.
BEGIN, END = 1767236250, 1767236520


def wait_for(page, state):
    wait_until(lambda: page.find("body").get_attribute("data-state") == state, f"it is {state}")


def drag(page, begin, end):
    actions = page.point((begin - BEGIN) / (END - BEGIN), 2, "#timeline").click_and_hold()
    actions.move_by_offset(int((end - begin) / (END - BEGIN) * 1280), 0).release().perform()
    wait_for(page, "ready")


def downloaded(page, daemon):
    return Profile(
        daemon.get(page.find("#download").get_attribute("href").split(daemon.address)[1])
    )


@pytest.fixture
def keeper(page, start_daemon, scratch):
    shutil.copytree(ROOT / "tests/fixtures/history", scratch / "data")
    # The first window to close has the old ones rolled up, and their parts removed.
    daemon = start_daemon(
        "--data-dir", scratch / "data", "--retention", "36500d", "--window", "60s"
    )

    page.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Europe/Berlin"})
    page.open(f"http://{daemon.address}/#span={BEGIN}000-{END}000")
    wait_for(page, "ready")
    return daemon


def test_a_drag_chooses_a_range_and_a_second_compares(page, keeper):
    assert "2026-01-01 03:58:00 – 04:01:30" in page.text("#banner")
    assert page.texts("#series span:not(.swatch)")[0] == "chain"

    drag(page, BEGIN + 205, BEGIN + 245)
    assert "04:01:00 – 04:01:30" in page.text("#banner")
    assert (downloaded(page, keeper).time, downloaded(page, keeper).duration) == (
        1767236460 * 10**9,
        30 * 10**9,
    )

    drag(page, BEGIN + 40, BEGIN + 140)
    assert page.text("#title") == "Difference"
    assert "Base: 2026-01-01 03:58:00 – 04:00:00" in page.text("#banner")
    assert "true" in downloaded(page, keeper).label_values("pprof::base")

    page.point(0.1, 1).click().perform()
    focus = page.text("#focus")
    page.open(page.driver.current_url)
    wait_for(page, "ready")
    assert page.text("#focus") == focus and not focus.startswith("all")

    page.find("#clear").click()
    wait_for(page, "ready")
    assert page.text("#title") == "Profile"


def test_a_type_a_service_and_a_process_can_be_picked(page, keeper):
    page.choose("#target", "service=chain")
    wait_for(page, "ready")
    assert page.texts("#series span:not(.swatch)") == ["chain"] and page.name_at(0.99, 1) == "chain"
    assert downloaded(page, keeper).label_values("service") == {"chain"}

    page.choose("#target", "")
    page.choose("#type", "offcpu")
    wait_for(page, "ready")
    assert page.text("#measure") == "Threads waiting" and page.text("#sources").startswith("offcpu")

    process = page.find("#target optgroup:last-child option").get_attribute("value")
    page.choose("#target", process)
    wait_for(page, "ready")
    assert downloaded(page, keeper).label_values("pid") == {int(process[4:])}


@pytest.mark.parametrize("picker", ["#type", "#target", "#group"])
def test_a_reply_leaves_a_picker_that_is_in_use_as_it_is(page, keeper, picker):
    options = page.find(picker).find_elements(By.TAG_NAME, "option")
    assert len(options) > 1

    page.find("#refresh").click()
    wait_for(page, "ready")
    assert page.find(picker).find_elements(By.TAG_NAME, "option") == options


def test_the_picker_names_a_service_that_the_range_lacks(page, keeper):
    usual = page.texts("#target option")
    page.driver.get(f"{page.driver.current_url}&of=service%3Dabsent")
    wait_for(page, "empty")
    assert page.texts("#target option:checked") == ["absent"]

    page.choose("#target", "")
    wait_for(page, "ready")
    assert page.texts("#target option") == usual


def test_a_range_can_be_typed_and_an_empty_one_says_so(page, keeper):
    page.find("#from").send_keys("2026-01-01 04:00", Keys.TAB, "04:01", Keys.ENTER)
    wait_for(page, "ready")
    assert "04:00:00 – 04:01:00" in page.text("#banner")

    page.find("#clear").click()
    page.find("#from").send_keys("2026-01-01 01:00", Keys.TAB, "01:30", Keys.ENTER)
    wait_for(page, "empty")
    assert "Nothing has been recorded" in page.text("#status")
    assert page.find("#download").get_attribute("href") is None


def show(page, daemon, state="ready", **spans):
    """Opens the view on ranges that are given in seconds after BEGIN."""
    parts = [f"{key}={BEGIN + a}000-{BEGIN + b}000" for key, (a, b) in spans.items()]
    page.open(f"http://{daemon.address}/#span={BEGIN}000-{END}000&{'&'.join(parts)}")
    wait_for(page, state)


def save(page, folder):
    """Clicks the link, and gives the file that the browser saves."""
    for old in folder.glob("*.pb.gz"):
        old.unlink()
    options = {"behavior": "allow", "downloadPath": str(folder)}
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", options)
    page.find("#download").click()
    (path,) = wait_until(lambda: list(folder.glob("*.pb.gz")), "the file is saved")
    return path.name, Profile(path.read_bytes())


def nanoseconds(profile):
    return sum(sample.values[-1] for sample in profile.samples)


def shown_total(page):
    """Exactly, where the page's own text is rounded."""
    return int(page.find("#focus").get_attribute("data-value"))


def test_a_comparison_is_by_rate_and_never_of_the_same_data(page, keeper):
    show(page, keeper, base=(30, 150), range=(210, 240))
    assert "scaled by 0.25, from the 120 s that it covers to 30 s" in page.text("#banner")
    assert "base: scaled by 0.25" in " ".join(downloaded(page, keeper).comments)
    page.find("#unscaled").click()
    assert "base: not scaled" in downloaded(page, keeper).comments

    show(page, keeper, "error", base=(30, 90), range=(90, 150))
    assert "cannot be distinguished" in page.text("#status")
    assert not page.find("#graph").is_displayed()


def test_the_picker_has_the_amounts_of_the_chosen_range(page, keeper):
    amounts = []
    for ranges in {}, {"range": (150, 210)}:
        show(page, keeper, **ranges)
        amounts.append(page.text('#target [value="service=chain"]'))
        page.choose("#target", "service=chain")
        wait_for(page, "ready")
        assert amounts[-1] == f"chain · {page.text('#sources b')}"
    assert amounts[0] != amounts[1]


def test_the_download_has_the_sources_and_frames_that_are_on(page, keeper, scratch):
    page.choose("#type", "cpu,offcpu")
    wait_for(page, "ready")
    name, file = save(page, scratch)
    assert name == "cpu+offcpu-20260101T025800Z-20260101T030130Z.pb.gz"
    assert nanoseconds(file) == shown_total(page)

    page.find("#sources button:first-child").click()
    page.find("#python").click()
    name, file = save(page, scratch)
    assert name.startswith("offcpu-python-") and nanoseconds(file) == shown_total(page)
    assert "[no Python frames]" in {sample.frames[0].name for sample in file.samples}


def test_the_download_leaves_out_kernel_threads_as_the_page_does(
    page, start_daemon, start, scratch
):
    # This PID namespace has no kernel threads, so a program stands in under their service's name.
    shutil.copy("/bin/sleep", scratch / "kernel")
    daemon = start_daemon("--type", "offcpu")
    start(scratch / "kernel", 60)
    wait_until(lambda: daemon.folded("type=offcpu&label=service=kernel").stacks, "it has waited")

    page.open(f"http://{daemon.address}/")
    wait_for(page, "ready")
    for has_kernel in False, True:
        _, file = save(page, scratch)
        assert ("kernel" in file.label_values("service")) == has_kernel
        assert nanoseconds(file) == shown_total(page)
        page.find("#kernel").click()


def test_the_download_is_what_was_shown_as_time_goes_on(page, start_daemon, start, chain, scratch):
    daemon = start_daemon("--window", "4s", "--hz", 997)
    start(chain, 30)
    page.open(f"http://{daemon.address}/")
    wait_for(page, "ready")

    windows = daemon.status()["history"]["windows"]
    wait_until(lambda: daemon.status()["history"]["windows"] > windows, "the window has closed")
    name, file = save(page, scratch)
    assert nanoseconds(file) == shown_total(page) > 0
    assert re.fullmatch(r"cpu(-\d{8}T\d{6}Z){2}\.pb\.gz", name)


def test_nothing_is_downloaded_once_history_has_changed(page, keeper, scratch):
    show(page, keeper, range=(150, 240))
    next(scratch.glob("data/v1/*203.0s.pb.zst")).write_bytes(b"damaged")

    page.find("#download").click()
    wait_for(page, "error")
    assert "Nothing was downloaded" in page.text("#status")
    page.find("#retry").click()
    wait_for(page, "ready")
    assert nanoseconds(save(page, scratch)[1]) == shown_total(page)


def test_it_says_when_it_is_loading_and_what_went_wrong(page, keeper):
    keeper.process.send_signal(signal.SIGSTOP)
    page.find("#refresh").click()
    assert page.text("#status") == "Loading…"
    keeper.process.send_signal(signal.SIGCONT)
    wait_for(page, "ready")

    page.driver.get(f"http://{keeper.address}/#type=<b>")
    wait_for(page, "error")
    assert "there is no '<b>'" in page.text("#status")

    keeper.process.terminate()
    keeper.process.wait()
    page.find("#retry").click()
    wait_until(lambda: "is not responding" in page.text("#status"), "it says so")


def test_on_a_new_daemon_it_fills_by_itself(page, start_daemon, start, chain):
    target = start("sh", "-c", f"read go; {chain} 0.5; sleep 600", stdin=subprocess.PIPE)
    daemon = start_daemon("--pid", target.pid, "--type", "cpu")
    page.open(f"http://{daemon.address}/")
    wait_for(page, "empty")

    target.stdin.close()
    wait_for(page, "ready")
    assert page.texts("#sources")[0].startswith("cpu") and page.text("#measure") == "CPUs busy"
