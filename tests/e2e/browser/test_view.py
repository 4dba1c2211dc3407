"""The browser view, on a daemon whose past is known."""
import shutil
import signal
import subprocess

import pytest
from selenium.webdriver import Keys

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


def test_a_range_can_be_typed_and_an_empty_one_says_so(page, keeper):
    page.find("#from").send_keys("2026-01-01 04:00", Keys.TAB, "04:01", Keys.ENTER)
    wait_for(page, "ready")
    assert "04:00:00 – 04:01:00" in page.text("#banner")

    page.find("#clear").click()
    page.find("#from").send_keys("2026-01-01 01:00", Keys.TAB, "01:30", Keys.ENTER)
    wait_for(page, "empty")
    assert "Nothing has been recorded" in page.text("#status")
    assert page.find("#download").get_attribute("href") is None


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
    wait_until(lambda: "does not answer" in page.text("#status"), "it says so")


def test_on_a_new_daemon_it_fills_by_itself(page, start_daemon, start, chain):
    target = start("sh", "-c", f"read go; {chain} 0.5; sleep 600", stdin=subprocess.PIPE)
    daemon = start_daemon("--pid", target.pid, "--type", "cpu")
    page.open(f"http://{daemon.address}/")
    wait_for(page, "empty")

    target.stdin.close()
    wait_for(page, "ready")
    assert page.texts("#sources")[0].startswith("cpu") and page.text("#measure") == "CPUs busy"
