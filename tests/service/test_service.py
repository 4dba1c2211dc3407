"""Judges the package, and what scenario.py saw of it under systemd on Debian's 6.1 kernel."""
import re

import pytest

from support.folded import Folded
from support.programs import run
from support.workloads import ROOT

# CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_SYS_ADMIN and CAP_SYSLOG.
COLLECTOR_CAPABILITIES = 1 << 2 | 1 << 19 | 1 << 21 | 1 << 34


@pytest.fixture(scope="session")
def unpacked(package, tmp_path_factory):
    directory = tmp_path_factory.mktemp("unpacked")
    run("dpkg-deb", "--raw-extract", package, directory, check=True)
    return directory


def test_the_package_has_the_manual_and_depends_on_every_library(unpacked):
    for page in (ROOT / "docs").rglob("*.md"):
        assert (unpacked / "usr/share/doc/smolder" / page.relative_to(ROOT / "docs")).exists()
    assert (unpacked / "usr/share/man/man1/smolder-doctor.1.gz").exists()
    assert (unpacked / "DEBIAN/conffiles").read_text() == "/etc/smolder/smolderd.json\n"

    programs = [*unpacked.glob("usr/bin/*"), *unpacked.glob("usr/libexec/*")]
    libraries = set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", *programs).stdout))
    owners = run("dpkg-query", "-S", *(f"*/x86_64-linux-gnu/{name}" for name in libraries)).stdout
    depends = re.search("^Depends:(.*)", (unpacked / "DEBIAN/control").read_text(), re.M).group(1)
    assert len(owners.splitlines()) >= len(libraries) > 10
    assert all(f" {line.split(':')[0]} " in depends for line in owners.splitlines())


def test_the_units_exposure_is_under_5(unpacked):
    unit = unpacked / "lib/systemd/system/smolderd.service"
    report = run("systemd-analyze", "security", "--offline=true", unit).stdout
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report).group(1)) < 5


def test_installing_it_starts_a_service_that_answers_curl(guest):
    found = guest("install")
    assert found["release"].startswith("6.1.") and found["health"] == "ok\n"
    assert (found["unit"]["SubState"], found["unit"]["UnitFileState"]) == ("running", "enabled")


@pytest.mark.parametrize("name", ["chain", "contained"])
def test_another_users_private_program_is_profiled_in_a_container_too(guest, name):
    spinning = Folded.parse(guest("profile")[name]).of(name).under("spin")
    spinning.assert_chain("a", "b", "spin")
    assert spinning.seconds > 0.5


def test_another_users_blocked_python_threads_have_python_and_kernel_frames(guest):
    waiting = Folded.parse(guest("profile")["offcpu"])
    for name in "forwards", "backwards":
        assert waiting.matching(f";{name};.*take;.*;futex_wait").seconds == pytest.approx(1, 0.05)


def test_the_installed_shim_is_read_in_another_users_process(guest):
    assert re.search(r";main;first_caller;.*;\[gpu:launch\];kernel 10000", guest("profile")["gpu"])


@pytest.mark.parametrize("name, may_see", [("tenant", True), ("member", True), ("visitor", False)])
def test_a_process_is_shown_to_its_user_and_the_group_alone(guest, name, may_see):
    folded, status = guest("profile")[name]
    assert ("chain;" in folded, bool(status["gpu_processes"])) == (may_see, may_see)
    assert ("notice" in status) == (name != "member")


def test_nothing_is_root_and_only_the_collector_has_capabilities(guest):
    found = guest("privileges")
    assert found["threads"].keys() >= {"server", "collector", "unwinder", "namer"}
    for role, threads in found["threads"].items():
        for fields in (dict(re.findall(r"(\w+):\t(\w+)", thread)) for thread in threads):
            assert fields["Uid"] == found["user"] != "0" and fields["NoNewPrivs"] == "1"
            held = {int(fields[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")}
            assert held == {COLLECTOR_CAPABILITIES if role == "collector" else 0}

    assert found["state"] == "smolder 700"
    assert found["limits"] == [str(2 << 30), "200000 100000"]


def test_a_reload_takes_a_good_file_and_fails_on_a_bad_one(guest):
    found = guest("reload")
    assert (
        found["bad status"] != 0 and "retentoin" in guest("purge")["journal"] and found["hz"] == 39
    )
    assert found["after"]["SubState"] == "running"
    assert found["after"]["MainPID"] == guest("install")["unit"]["MainPID"]


def test_the_watchdog_is_fed(guest):
    first, later = guest("install")["unit"], guest("watchdog")
    assert later["MainPID"] == first["MainPID"]
    assert int(later["WatchdogTimestampMonotonic"]) > int(first["WatchdogTimestampMonotonic"]) > 0


def test_after_a_crash_it_comes_back_with_its_history(guest):
    found = guest("crash")
    assert found["left"] == [] and found["unit"]["NRestarts"] == "1"
    before = Folded.parse(guest("profile")["cpu"]).of("chain").seconds
    assert Folded.parse(found["past"]).seconds == pytest.approx(before)


def test_the_right_total_is_delivered_through_an_outage_and_an_upgrade(guest):
    found = guest("deliver")
    print(f"figure: {found['received'] / 1e9:.3f} s received for 6 s of work")
    assert found["units"][0]["MainPID"] != found["units"][1]["MainPID"] and found["hz"] == 39
    assert 0 < found["in the outage"] < found["received"] == found["stored"]
    assert found["refused"] == []

    # An emulated timer misses ticks, but to lose or repeat one of the parts would go past this.
    assert found["received"] / 1e9 == pytest.approx(6, rel=0.25)


def test_the_doctor_explains_debians_paranoia_and_lockdown(guest):
    findings = {each["check"]: each for each in guest("doctor")}
    failures = {check for check, each in findings.items() if each["result"] == "failed"}
    assert failures == {"perf events", "lockdown", "sampling"}
    assert "CAP_SYS_ADMIN" in findings["perf events"]["remedy"]
    assert findings["push"]["result"] == "ok"


def test_purging_stops_it_cleanly_and_leaves_nothing(guest):
    found = guest("purge")
    assert (found["processes"], found["files"]) == ([], "")
    assert found["journal"].count("Failed with result") == 1, found["journal"]
